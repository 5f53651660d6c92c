{{- /* The operator reads Secrets and scales targets for a scaler's author, who must therefore have
those rights too. The last policy confines the operator itself. */ -}}

{{- /* The start of a policy. Takes the root and the suffix of its name, as a list. */}}
{{- define "cgscaler.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "cgscaler.policyMetadata" . }}
{{- end }}

{{- /* The binding of that policy. */}}
{{- define "cgscaler.binding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "cgscaler.policyMetadata" . }}
spec:
  policyName: {{ include "cgscaler.globalName" (first .) }}{{ last . }}
  validationActions: [Deny]
{{- end }}

{{- define "cgscaler.policyMetadata" -}}
metadata:
  name: {{ include "cgscaler.globalName" (first .) }}{{ last . }}
  labels:
    {{- include "cgscaler.labels" (first .) | nindent 4 }}
{{- end }}

{{- /* Matches writes to these resources in the watched namespaces. Takes the root and the resources. */}}
{{- define "cgscaler.matchWrites" -}}
resourceRules:
  - apiGroups: [cgscaler.io]
    apiVersions: ["*"]
    resources: {{ rest . | toJson }}
    operations: [CREATE, UPDATE]
{{- with (first .).Values.watchNamespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
{{- end }}

{{- /* Variables about the target of a scaler. Takes the root and the scaler's name in CEL. */}}
{{- define "cgscaler.targetVariables" -}}
{{- $resources := dict }}
{{- range include "cgscaler.targets" (first .) | fromYamlArray }}
{{- $_ := set $resources (print .group "/" .kind) .resource }}
{{- end -}}
- name: target
  expression: {{ last . }}.spec.scaleTargetRef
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
{{- end }}

{{- define "cgscaler.mayScale" -}}
- expression: variables.scale.check('patch').allowed() || variables.scale.check('update').allowed()
  reason: Forbidden
  messageExpression: >-
    'spec.scaleTargetRef names ' + variables.target.kind + ' "' + variables.target.name +
    '", which you may not scale: you need patch or update on ' + variables.resource + '/scale'
{{- end }}

{{- /* Takes the path of the fields that hold the credentials. One validation for each, since CEL's
cost limit allows an expression only two checks. */}}
{{- define "cgscaler.mayGetSecrets" -}}
{{- range list
  "tls.ca" "tls.certificate" "tls.key" "tls.keyPassword"
  "sasl.usernameFrom" "sasl.password" "sasl.kerberos.keytab"
  "sasl.oauth.clientIdFrom" "sasl.oauth.clientSecret" "sasl.oauth.ca"
  "sasl.aws.accessKeyId" "sasl.aws.secretAccessKey" "sasl.aws.sessionToken" }}
- expression: >-
    object.{{ $ }}.?{{ replace "." ".?" . }}.?name
    .optMap(name, variables.secrets.name(name).check('get').allowed()).orValue(true)
  reason: Forbidden
  messageExpression: >-
    '{{ $ }}.{{ . }} names Secret "' + object.{{ $ }}.{{ . }}.name + '", which you may not get'
{{- end }}
{{- end }}

{{- if .Values.admissionPolicy.enabled }}
{{ include "cgscaler.policy" (list . "") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "cgscaler.matchWrites" (list . "consumergroupscalers") | nindent 4 }}
  matchConditions:
    # Any change to the spec counts, since new brokers would be sent the same Secrets.
    - name: spec-changes
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  variables:
    {{- include "cgscaler.targetVariables" (list . "object") | nindent 4 }}
    - name: secrets
      expression: authorizer.group('').resource('secrets').namespace(request.namespace)
  validations:
    {{- include "cgscaler.mayScale" . | nindent 4 }}
    {{- include "cgscaler.mayGetSecrets" "spec.kafka" | indent 4 }}
    # The CRD lets an HPA raise the floor past maxReplicas, and cannot tell that from a person's edit.
    - expression: >-
        object.spec.minReplicas <= object.spec.?maxReplicas.orValue(object.spec.minReplicas) ||
        (oldObject != null && object.spec.minReplicas == oldObject.spec.minReplicas)
      message: "minReplicas is above maxReplicas: lower the first or raise the second"
    {{- /* With a selector the policy also sees other releases' scalers, so only the operator refuses. */}}
    {{- if and .Values.allowedConnections (not .Values.selector) }}
    - expression: object.spec.kafka.?connectionRef.?kind.orValue('Inline') in {{ toJson .Values.allowedConnections }}
      reason: Forbidden
      message: the operator's administrator allows spec.kafka only in the form {{ join " or " .Values.allowedConnections }}
    {{- end }}
---
{{ include "cgscaler.binding" (list . "") }}
---
{{ include "cgscaler.policy" (list . ".connections") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "cgscaler.matchWrites" (list . "kafkaconnections" "clusterkafkaconnections") | nindent 4 }}
  matchConditions:
    - name: spec-changes
      expression: request.operation == 'CREATE' || object.spec != oldObject.spec
  variables:
    - name: secrets
      expression: >-
        authorizer.group('').resource('secrets')
        .namespace(dyn(object.spec).?secretNamespace.orValue(dyn(object.metadata).?namespace.orValue('')))
  validations:
    {{- include "cgscaler.mayGetSecrets" "spec" | indent 4 }}
---
{{ include "cgscaler.binding" (list . ".connections") }}
---
{{ include "cgscaler.policy" (list . ".scale") }}
spec:
  failurePolicy: Fail
  # A Scale does not show its scaler's target, so each scaler of the namespace is a parameter.
  paramKind: {apiVersion: cgscaler.io/v1alpha1, kind: ConsumerGroupScaler}
  matchConstraints:
    {{- include "cgscaler.matchWrites" (list . "consumergroupscalers/scale") | nindent 4 }}
  matchConditions:
    - name: this-scaler
      expression: params.metadata.name == request.name
  variables:
    {{- include "cgscaler.targetVariables" (list . "params") | nindent 4 }}
  validations:
    {{- include "cgscaler.mayScale" . | nindent 4 }}
---
{{ include "cgscaler.binding" (list . ".scale") }}
  paramRef:
    selector: {}
    parameterNotFoundAction: Deny
---
{{ include "cgscaler.policy" (list . ".pods") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  matchConditions:
    - name: by-the-operator
      expression: >-
        request.userInfo.username ==
        'system:serviceaccount:{{ .Release.Namespace }}:{{ include "cgscaler.serviceAccount" . }}'
  variables:
    - name: cost
      expression: "'controller.kubernetes.io/pod-deletion-cost'"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.spec == oldObject.spec &&
        {{- range list "labels" "finalizers" "ownerReferences" "generateName" }}
        dyn(object.metadata).?{{ . }} == dyn(oldObject.metadata).?{{ . }} &&
        {{- end }}
        variables.before.all(key, key == variables.cost || variables.after[?key] == variables.before[?key]) &&
        variables.after.all(key, key == variables.cost || key in variables.before)
      reason: Forbidden
      message: cgscaler may change nothing of a pod but its deletion cost
---
{{ include "cgscaler.binding" (list . ".pods") }}
{{- end }}
