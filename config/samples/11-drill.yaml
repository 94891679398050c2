# Every night at 04:00, restores a sample of each topic into scratch topics, and compares it with the archive.
apiVersion: segmentry.io/v1alpha1
kind: RestoreDrill
metadata:
  name: drill
spec:
  source: sink
  sink: source
  schedule: "0 0 4 * * ?"
