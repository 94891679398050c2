# One image runs the operator and every worker.
image:
  repository: segmentry
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Such as [{name: registry}]. Workers run beside their resources, so each of those namespaces needs the Secrets too.
imagePullSecrets: []

crds:
  # Install and upgrade the CRDs with the chart. Uninstalling keeps them, and so keeps your resources.
  enabled: true

log:
  # A level, or a tracing filter such as "info,segmentry=debug". Workers use it too.
  filter: info

# Keeps workers from asking the node's metadata service for AWS credentials, so that none falls back on the node's role.
disableInstanceMetadata: false

# The rest applies to the operator's pod only.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 512Mi

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
