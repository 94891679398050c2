# Backs every topic up from a Kafka that asks for SCRAM over TLS, into Amazon S3 with no stored AWS keys (IRSA).
apiVersion: v1
kind: Secret
metadata:
  name: kafka
stringData:
  username: replace-me
  password: replace-me
  ca.crt: replace-me
---
apiVersion: segmentry.io/v1alpha1
kind: EventHub
metadata:
  name: source
spec:
  kafka:
    properties:
      bootstrap.servers: kafka:9093
      security.protocol: SASL_SSL
      sasl.mechanism: SCRAM-SHA-512
    propertiesFrom:
      - {name: sasl.username, secretKeyRef: {name: kafka, key: username}}
      - {name: sasl.password, secretKeyRef: {name: kafka, key: password}}
      # Leave this out if a public authority signed the brokers' certificates.
      - {name: ssl.ca.pem, secretKeyRef: {name: kafka, key: ca.crt}}
---
# The IAM role must trust system:serviceaccount:<namespace>:archive. The operator binds each worker's Role to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: archive
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/segmentry-archive
---
apiVersion: segmentry.io/v1alpha1
kind: Storage
metadata:
  name: sink
spec:
  # Every Job on this Storage runs as it: backups, loads, purges, refreshes and restores.
  serviceAccountName: archive
  s3:
    bucket: backups
    prefix: prod
    region: us-east-1
---
apiVersion: segmentry.io/v1alpha1
kind: Backup
metadata:
  name: backup
spec:
  source: source
  sink: sink
  segmentRolloverTriggers:
    timeoutSeconds: 3600
