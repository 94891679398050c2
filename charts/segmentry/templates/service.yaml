apiVersion: v1
kind: Service
metadata:
  name: {{ include "segmentry.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "segmentry.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: 9000
      targetPort: http
