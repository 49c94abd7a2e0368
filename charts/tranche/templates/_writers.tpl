{{/* CEL: the field managers that have each habit. crates/protocol/src/writers.rs explains them, and a test there holds this file to its table. */}}

{{- define "tranche.writers.RemovesLabelsOnPurpose" -}}
['tranche', 'kubectl-label', 'kubectl-edit', 'kubectl-patch']
{{- end }}

{{- define "tranche.writers.OptsOut" -}}
['tranche', 'kubectl-label']
{{- end }}

{{- define "tranche.writers.EditsAnnotationsOnPurpose" -}}
['tranche', 'tranche-revert', 'tranche-undo', 'kubectl-annotate']
{{- end }}

{{- define "tranche.writers.SendsOnlyDifferences" -}}
['helm', 'helm-controller']
{{- end }}
