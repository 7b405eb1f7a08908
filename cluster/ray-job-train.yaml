# A training chain on a cluster of its own: kubectl apply -f cluster/ray-job-train.yaml
# Validated against KubeRay's schema, never deployed. docs/how-to/deploy.md lists what it needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: iris-ray-train
spec:
  entrypoint: >-
    python /opt/iris-ray/jobs/chain.py iris --data s3://YOUR_BUCKET/records --out s3://YOUR_BUCKET/models --workers 8
  # Each retry gets a new cluster, and the chain resumes from its last save.
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        num-gpus: "0"
        object-store-memory: "4294967296" # 4 GiB
      template:
        metadata:
          annotations: &keep
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          containers:
            - name: ray-head
              image: &image YOUR_REGISTRY/iris-ray:0.1.0
              envFrom: &store
                - secretRef:
                    name: iris-ray-store
              resources:
                requests: {cpu: "8", memory: 48Gi}
                limits: {cpu: "8", memory: 48Gi}
              volumeMounts: &mounts
                - {name: shared-mem, mountPath: /dev/shm}
          volumes:
            - name: shared-mem
              emptyDir: {medium: Memory, sizeLimit: 6Gi}
    # A fixed size: the job counts the free GPUs when it starts, and does not wait for an autoscaler.
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 1
        rayStartParams:
          object-store-memory: "34359738368" # 32 GiB
        template:
          metadata:
            annotations: *keep
          spec:
            nodeSelector:
              nvidia.com/gpu.family: ampere
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                envFrom: *store
                resources:
                  requests: {cpu: "64", memory: 384Gi, nvidia.com/gpu: "8"}
                  limits: {cpu: "64", memory: 384Gi, nvidia.com/gpu: "8"}
                volumeMounts: *mounts
            volumes:
              # NCCL needs room here beside the object store.
              - name: shared-mem
                emptyDir: {medium: Memory, sizeLimit: 48Gi}
