{{- /* The operator reads Secrets and scales targets for a scaler's author, who must therefore have
those rights too. */ -}}
{{- if .Values.admissionPolicy.enabled }}
{{- $secretFields := list
  "tls.ca" "tls.certificate" "tls.key" "tls.keyPassword"
  "sasl.usernameFrom" "sasl.password"
  "sasl.oauth.clientIdFrom" "sasl.oauth.clientSecret" "sasl.oauth.ca"
  "sasl.aws.accessKeyId" "sasl.aws.secretAccessKey" "sasl.aws.sessionToken"
  "sasl.kerberos.keytab" }}
{{- $resources := dict }}
{{- range include "cgscaler.targets" . | fromYamlArray }}
{{- $_ := set $resources (print .group "/" .kind) .resource }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "cgscaler.globalName" . }}
  labels:
    {{- include "cgscaler.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cgscaler.io]
        apiVersions: ["*"]
        resources: [consumergroupscalers]
        operations: [CREATE, UPDATE]
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
  matchConditions:
    # Any change to the spec counts, since new brokers would be sent the same Secrets.
    - name: spec-changes
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  variables:
    - name: target
      expression: object.spec.scaleTargetRef
    - name: group
      expression: >-
        variables.target.apiVersion.contains('/') ? variables.target.apiVersion.split('/')[0] : ''
    # A kind that this release does not list may be granted later or by another release, so it is
    # checked too, under its regular plural.
    - name: resource
      expression: >-
        {{ toJson $resources }}[?(variables.group + '/' + variables.target.kind)]
        .orValue(variables.target.kind.lowerAscii() + 's')
    - name: scale
      expression: >-
        authorizer.group(variables.group).resource(variables.resource).subresource('scale')
        .namespace(request.namespace).name(variables.target.name)
    - name: secrets
      expression: authorizer.group('').resource('secrets').namespace(request.namespace)
  validations:
    - expression: variables.scale.check('patch').allowed() || variables.scale.check('update').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.scaleTargetRef names ' + variables.target.kind + ' "' + variables.target.name +
        '", which you may not scale: you need patch or update on ' + variables.resource + '/scale'
    {{- /* One validation each: CEL's cost limit allows an expression only two checks. */}}
    {{- range $secretFields }}
    - expression: >-
        object.spec.kafka.?{{ replace "." ".?" . }}.?name
        .optMap(name, variables.secrets.name(name).check('get').allowed()).orValue(true)
      reason: Forbidden
      messageExpression: >-
        'spec.kafka.{{ . }} names Secret "' + object.spec.kafka.{{ . }}.name +
        '", which you may not get'
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "cgscaler.globalName" . }}
  labels:
    {{- include "cgscaler.labels" . | nindent 4 }}
spec:
  policyName: {{ include "cgscaler.globalName" . }}
  validationActions: [Deny]
{{- end }}
