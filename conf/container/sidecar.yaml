# Untried. It needs Kubernetes 1.29, the image of the Containerfile, and a config:
#   kubectl create configmap slotfeed --from-file=slotfeed.json
# The trainer calls slotfeed.connect("/run/slotfeed/slotfeed.sock").
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      initContainers:
        - name: slotfeed
          image: slotfeed
          restartPolicy: Always  # Makes it a sidecar: it starts first, and stops with the trainer.
          startupProbe:
            exec:
              command: [slotfeedctl, --socket, /run/slotfeed/slotfeed.sock, status]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          resources:
            limits: {cpu: "8", memory: 32Gi}
          volumeMounts:
            - {name: socket, mountPath: /run/slotfeed}
            - {name: config, mountPath: /etc/slotfeed, readOnly: true}
            - {name: data, mountPath: /data, readOnly: true}
      containers:
        - name: trainer
          image: trainer  # Yours, with the wheel installed.
          volumeMounts:
            - {name: socket, mountPath: /run/slotfeed}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: config, configMap: {name: slotfeed}}
        - {name: data, persistentVolumeClaim: {claimName: clicks}}
