{{- $name := include "segmentry.fullname" . }}
{{- $kinds := include "segmentry.kinds" . | fromYamlArray -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
{{- /* One Role for each watched namespace, or else one ClusterRole. */}}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $role := empty $namespace | ternary "ClusterRole" "Role" }}
---
# Nothing here reads Secrets: they reach workers by reference. Callers of the REST API use their own rights.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "segmentry.labels" $ | nindent 4 }}
rules:
  - apiGroups: [segmentry.io]
    resources: {{ include "segmentry.kinds" $ }}
    verbs: [get, list, watch]
  - apiGroups: [segmentry.io]
    resources:
      {{- range $kinds }}
      - {{ . }}/status
      {{- end }}
    verbs: [update, patch]
  # Some clusters ask for this before they accept an owner reference that blocks deletion.
  - apiGroups: [segmentry.io]
    resources:
      {{- range without $kinds "eventhubs" "storages" }}
      - {{ . }}/finalizers
      {{- end }}
    verbs: [update]
  # A Table owns the tasks that its taskTypeConfigsMap names.
  - apiGroups: [segmentry.io]
    resources: [refreshsegmenttasks, segmentpurgetasks, mergerolluptasks]
    verbs: [create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Each worker gets a Role for its own resource. Kubernetes lets the operator grant only what it holds itself.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "segmentry.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
