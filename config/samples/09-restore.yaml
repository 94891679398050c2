# Writes the archive back to Kafka under a new name. It is a Draft until you start it:
#   kubectl patch restore/restore --type merge --patch '{"spec": {"enabled": true}}'
apiVersion: segmentry.io/v1alpha1
kind: Restore
metadata:
  name: restore
spec:
  source: sink
  sink: source
  enabled: false
  config:
    topics:
      - {source: users, target: users-restored}
