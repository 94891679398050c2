{{- $elects := include "segmentry.elects" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "segmentry.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if $elects }}
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    {{- else }}
    # A single replica holds no lease, so the old pod ends before the new one starts.
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "segmentry.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "segmentry.labelsWith" (list . .Values.podLabels) | nindent 8 }}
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
            - name: SEGMENTRY_LOG_FORMAT
              value: {{ .Values.log.format }}
            {{- with .Values.namespaces }}
            - name: SEGMENTRY_NAMESPACES
              value: {{ join "," . | quote }}
            {{- end }}
            - name: SEGMENTRY_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- if $elects }}
            - name: SEGMENTRY_LEASE
              value: {{ include "segmentry.fullname" . }}
            {{- end }}
            {{- if .Values.disableInstanceMetadata }}
            - name: AWS_EC2_METADATA_DISABLED
              value: "true"
            {{- end }}
          ports:
            - name: http
              containerPort: 9000
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if and $elects (not .Values.affinity) }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "segmentry.selectorLabels" . | nindent 20 }}
      {{- end }}
