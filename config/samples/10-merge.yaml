# Every hour, merges the small segments that rollover by timeout leaves.
apiVersion: segmentry.io/v1alpha1
kind: MergeRollupTask
metadata:
  name: merge
spec:
  backup: backup
  schedule: "0 0 * * * ?"
