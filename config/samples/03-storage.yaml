# Where the archive lives. The bucket must exist.
apiVersion: segmentry.io/v1alpha1
kind: Storage
metadata:
  name: sink
spec:
  s3:
    bucket: backups
    prefix: prod
    region: us-east-1
    # Leave these two out for Amazon S3.
    endpoint: http://minio:9000
    forcePathStyle: true
    accessKeyIdFrom:
      secretKeyRef: {name: s3, key: id}
    secretAccessKeyFrom:
      secretKeyRef: {name: s3, key: secret}
