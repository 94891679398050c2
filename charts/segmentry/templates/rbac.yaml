{{- $name := include "segmentry.fullname" . }}
{{- $kinds := list "eventhubs" "storages" "backups" "tables" "refreshsegmenttasks" "segmentpurgetasks" "restores" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
---
# Nothing here reads Secrets: they reach workers by reference.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
rules:
  - apiGroups: [segmentry.io]
    resources:
      {{- range $kinds }}
      - {{ . }}
      {{- end }}
    verbs: [get, list, watch]
  - apiGroups: [segmentry.io]
    resources:
      {{- range $kinds }}
      - {{ . }}/status
      {{- end }}
    verbs: [get, update, patch]
  # Some clusters ask for this before they accept an owner reference that blocks deletion.
  - apiGroups: [segmentry.io]
    resources:
      {{- range $kinds }}
      - {{ . }}/finalizers
      {{- end }}
    verbs: [update]
  # A Table owns the tasks that its taskTypeConfigsMap names.
  - apiGroups: [segmentry.io]
    resources: [refreshsegmenttasks, segmentpurgetasks]
    verbs: [create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # Each worker gets a Role for its own resource. Kubernetes lets the operator grant only what it holds itself.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create, patch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace }}
