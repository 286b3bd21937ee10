# A worker needs no probe: it replaces its own dead or hung processes, and others take over its leases.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dpvar-worker
spec:
  selector:
    matchLabels: {app: dpvar-worker}
  template:
    metadata:
      labels: {app: dpvar-worker}
    spec:
      automountServiceAccountToken: false
      # Service links would add variables that start with DPVAR_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: dpvar
          args: [worker, --concurrency, "2"]
          envFrom:
            - secretRef: {name: dpvar}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# A worker uses all its CPU exactly while tasks wait, so CPU stands in for the length of the queue.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: dpvar-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dpvar-worker}
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
