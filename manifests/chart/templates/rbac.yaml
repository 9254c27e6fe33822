{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- $name := include "actorscaler.globalName" . }}

{{- $served := $rules.served }}
{{- range $feature, $needed := $rules.features }}
  {{- if get ($.Values.features | default dict) $feature }}
    {{- $served = concat $served $needed }}
  {{- end }}
{{- end }}
{{- range .Values.scaleTargets }}
  {{- $served = append $served (dict "apiGroups" (list .apiGroup) "resources" (list (printf "%s/scale" .resource)) "verbs" $rules.scaleVerbs) }}
{{- end }}

{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "actorscaler.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "actorscaler.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- include "actorscaler.grant" (dict "root" . "name" (printf "%s:election" $name) "namespace" .Release.Namespace "rules" $rules.own) }}
{{- include "actorscaler.grant" (dict "root" . "name" (printf "%s:cluster" $name) "rules" $rules.cluster) }}
{{- range .Values.namespaces | default (list "") }}
  {{- include "actorscaler.grant" (dict "root" $ "name" (printf "%s:scaling" $name) "namespace" . "rules" $served) }}
{{- end }}
