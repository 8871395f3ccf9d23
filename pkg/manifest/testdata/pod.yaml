# A pod as kubectl exports one. BenchmarkLargeInput fills in the variables.
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: '2026-01-01T00:00:00Z'
  labels: {app: app$APP, pod-template-hash: 5d9c7b6f4}
  name: app$APP-5d9c7b6f4-$POD
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: app$APP-5d9c7b6f4, uid: set-$APP}
  resourceVersion: '123456'
  uid: pod-$POD
spec:
  containers:
  - env:
    - {name: SETTING_0, value: some-value-0}
    - {name: SETTING_1, value: some-value-1}
    - {name: SETTING_2, value: some-value-2}
    - {name: SETTING_3, value: some-value-3}
    - {name: SETTING_4, value: some-value-4}
    - {name: SETTING_5, value: some-value-5}
    - {name: SETTING_6, value: some-value-6}
    - {name: SETTING_7, value: some-value-7}
    image: example.com/shop/main:1.2.3
    imagePullPolicy: IfNotPresent
    name: main
    ports:
    - {containerPort: 8080, protocol: TCP}
    readinessProbe:
      failureThreshold: 3
      httpGet: {path: /healthz, port: 8080, scheme: HTTP}
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      limits: {memory: 1Gi}
      requests: {cpu: $CPU, memory: 512Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access, readOnly: true}
  - env:
    - {name: SETTING_0, value: some-value-0}
    - {name: SETTING_1, value: some-value-1}
    - {name: SETTING_2, value: some-value-2}
    - {name: SETTING_3, value: some-value-3}
    - {name: SETTING_4, value: some-value-4}
    - {name: SETTING_5, value: some-value-5}
    - {name: SETTING_6, value: some-value-6}
    - {name: SETTING_7, value: some-value-7}
    image: example.com/shop/proxy:1.2.3
    imagePullPolicy: IfNotPresent
    name: proxy
    ports:
    - {containerPort: 8080, protocol: TCP}
    readinessProbe:
      failureThreshold: 3
      httpGet: {path: /healthz, port: 8080, scheme: HTTP}
      periodSeconds: 10
      successThreshold: 1
      timeoutSeconds: 1
    resources:
      limits: {memory: 1Gi}
      requests: {cpu: 50m, memory: 512Mi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access, readOnly: true}
  dnsPolicy: ClusterFirst
  nodeName: node-$NODE
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
status:
  conditions:
  - {lastProbeTime: null, lastTransitionTime: '2026-01-01T00:00:00Z', status: 'True', type: PodReadyToStartContainers}
  - {lastProbeTime: null, lastTransitionTime: '2026-01-01T00:00:00Z', status: 'True', type: Initialized}
  - {lastProbeTime: null, lastTransitionTime: '2026-01-01T00:00:00Z', status: 'True', type: Ready}
  - {lastProbeTime: null, lastTransitionTime: '2026-01-01T00:00:00Z', status: 'True', type: ContainersReady}
  - {lastProbeTime: null, lastTransitionTime: '2026-01-01T00:00:00Z', status: 'True', type: PodScheduled}
  containerStatuses:
  - containerID: containerd://abababababababababababababababababababababababababababababababab
    image: example.com/shop/a:1.2.3
    imageID: example.com/shop/a@sha256:cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd
    lastState: {}
    name: main
    ready: true
    restartCount: 0
    started: true
    state:
      running: {startedAt: '2026-01-01T00:00:00Z'}
  - containerID: containerd://abababababababababababababababababababababababababababababababab
    image: example.com/shop/a:1.2.3
    imageID: example.com/shop/a@sha256:cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd
    lastState: {}
    name: proxy
    ready: true
    restartCount: 0
    started: true
    state:
      running: {startedAt: '2026-01-01T00:00:00Z'}
  hostIP: 10.0.0.1
  phase: Running
  podIP: 10.0.0.2
  qosClass: Burstable
  startTime: '2026-01-01T00:00:00Z'
