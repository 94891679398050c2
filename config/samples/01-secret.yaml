# The keys for the bucket. Leave this out where pods get theirs from the AWS default chain, as with IRSA.
apiVersion: v1
kind: Secret
metadata:
  name: s3
stringData:
  id: replace-me
  secret: replace-me
