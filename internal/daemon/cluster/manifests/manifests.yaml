# belay in the namespace {{.Namespace}}. To change a setting, print these again and apply them.
{{- if .CreateNamespace}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{quote .Namespace}}
  labels:
    pod-security.kubernetes.io/enforce: {{.SecurityProfile}}
---
{{- end}}
apiVersion: v1
kind: ServiceAccount
{{template "metadata" "belay-controller"}}
---
# Agents' pods run as this account, which has no rights, and get no token for it.
apiVersion: v1
kind: ServiceAccount
{{template "metadata" "belay-agent"}}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{template "metadata" "belay-controller"}}
rules:
{{- range .Rights}}
  - apiGroups: [""]
    resources: [{{.Resource}}]
    {{- with .Name}}
    resourceNames: [{{.}}]
    {{- end}}
    verbs: [{{join .Verbs ", "}}]
{{- end}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{template "metadata" "belay-controller"}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: belay-controller
subjects:
  - kind: ServiceAccount
    name: belay-controller
    namespace: {{namespace}}
---
# What a person needs for --host. It is bound to nobody. Whoever has it can read every agent's keys.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{template "metadata" "belay-operator"}}
rules:
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets]
    resourceNames: [belay-controller]
    verbs: [get]
---
# Agents' pods dial this Service's address, which outlasts the controller's pod.
apiVersion: v1
kind: Service
{{template "metadata" "belay-controller"}}
spec:
  selector:
    belay/role: controller
  publishNotReadyAddresses: true
  ports:
    - name: keepers
      port: {{.Port}}
---
# A StatefulSet starts no second controller while the first may still be running.
apiVersion: apps/v1
kind: StatefulSet
{{template "metadata" "belay-controller"}}
spec:
  replicas: 1
  serviceName: belay-controller
  # With the default, a pod that cannot start would hold up the change that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      belay/role: controller
  template:
{{.Pod}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .StorageClass}}
        storageClassName: {{quote .}}
        {{- end}}
        resources:
          requests:
            storage: {{quote .Storage}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{template "metadata" "belay-controller"}}
spec:
  podSelector:
    matchLabels:
      belay/role: controller
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: belay/role, operator: In, values: [agent, doctor]}
      ports:
        - {protocol: TCP, port: {{.Port}}}
---
# Nothing connects to an agent's pod. It reaches the controller, name servers and public addresses.
# The keeper narrows that to the hosts in the agent's policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{template "metadata" "belay-agent"}}
spec:
  podSelector:
    matchExpressions:
      - {key: belay/role, operator: In, values: [agent, doctor]}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              belay/role: controller
      ports:
        - {protocol: TCP, port: {{.Port}}}
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: "2000::/3"
        {{- range .Reach}}
        - ipBlock:
            cidr: {{quote .}}
        {{- end}}
{{- define "metadata" -}}
metadata:
  name: {{.}}
  namespace: {{namespace}}
  labels:
    app.kubernetes.io/name: belay
{{- end}}
