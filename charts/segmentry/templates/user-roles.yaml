{{- if .Values.userRoles.enabled }}
{{- $name := include "segmentry.fullname" . -}}
# Not aggregated to `view`: a spec can hold purge keys and credentials.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-viewer
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
rules:
  - apiGroups: [segmentry.io]
    resources: {{ include "segmentry.kinds" . }}
    verbs: [get, list, watch]
---
# A trigger is an annotation, and RBAC cannot limit `patch` to that: this role can edit those specs too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-trigger
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
rules:
  - apiGroups: [segmentry.io]
    resources: {{ include "segmentry.kinds" . }}
    verbs: [get, list, watch]
  - apiGroups: [segmentry.io]
    resources: [tables, refreshsegmenttasks, segmentpurgetasks, mergerolluptasks, restoredrills]
    verbs: [patch]
---
# Writing these kinds equals creating pods, which `edit` may do already. `admin` includes `edit`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-editor
  labels:
    {{- include "segmentry.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [segmentry.io]
    resources: {{ include "segmentry.kinds" . }}
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
