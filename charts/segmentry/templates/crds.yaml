{{- /* Helm never upgrades what is in a chart's crds/ directory, so these are templates. */}}
{{- if .Values.crds.enabled }}
{{- $files := .Files.Glob "definitions/*.yaml" }}
{{- if not $files }}
{{- fail "no CRDs in definitions/" }}
{{- end }}
{{- range $path, $_ := $files }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
