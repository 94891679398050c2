# Copies topics into Parquet segments, for as long as it exists.
apiVersion: segmentry.io/v1alpha1
kind: Backup
metadata:
  name: backup
spec:
  source: source
  sink: sink
  streams:
    - topic: users
  # Whichever comes first closes a segment. A minute shows results soon; an hour makes fewer, larger objects.
  segmentRolloverTriggers:
    size: 25 MiB
    timeoutSeconds: 60
