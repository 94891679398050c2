# Every night at 03:00, rebuilds the segments that are older than the Table's definition or lack one of its indexes.
# To run it now:
#   kubectl annotate --overwrite refreshsegmenttask/refresh-users segmentry.io/trigger="$(date +%s)"
apiVersion: segmentry.io/v1alpha1
kind: RefreshSegmentTask
metadata:
  name: refresh-users
spec:
  table: users
  schedule: "0 0 3 * * ?"
