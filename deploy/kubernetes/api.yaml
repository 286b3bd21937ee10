apiVersion: apps/v1
kind: Deployment
metadata:
  name: dpvar-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: dpvar-api}
  template:
    metadata:
      labels: {app: dpvar-api}
    spec:
      automountServiceAccountToken: false
      # Service links would add variables that start with DPVAR_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: dpvar
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - secretRef: {name: dpvar}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Without the broker or workers, the API still accepts jobs and serves results.
          readinessProbe:
            httpGet: {path: "/readyz?only=database&only=storage", port: http}
            timeoutSeconds: 10
          # Time for the Service to stop sending requests here.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 2Gi}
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
apiVersion: v1
kind: Service
metadata:
  name: dpvar-api
spec:
  selector: {app: dpvar-api}
  ports:
    - {name: http, port: 80, targetPort: http}
