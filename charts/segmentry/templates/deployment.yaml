apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "segmentry.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
spec:
  # There is no leader election, so the old pod ends before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "segmentry.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "segmentry.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "segmentry.fullname" . }}
      # A Service called segmentry would otherwise add SEGMENTRY_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ include "segmentry.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [operator]
          env:
            - name: SEGMENTRY_WORKER_IMAGE
              value: {{ include "segmentry.image" . | quote }}
            - name: SEGMENTRY_WORKER_IMAGE_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            {{- with .Values.imagePullSecrets }}
            {{- $names := list }}
            {{- range . }}{{ $names = append $names .name }}{{ end }}
            - name: SEGMENTRY_WORKER_IMAGE_PULL_SECRETS
              value: {{ join "," $names | quote }}
            {{- end }}
            - name: SEGMENTRY_LOG
              value: {{ .Values.log.filter | quote }}
            {{- if .Values.disableInstanceMetadata }}
            - name: AWS_EC2_METADATA_DISABLED
              value: "true"
            {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
