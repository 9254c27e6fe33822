{{- if or .Values.connections .Values.pools }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "actorscaler.metadata" $ | nindent 2 }}
data:
  {{- dict "config.yaml" (dict "connections" (.Values.connections | default list) "pools" $.Values.pools | toYaml) | toYaml | nindent 2 }}
{{- end }}
