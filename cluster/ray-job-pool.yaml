# A pool build on a cluster of its own: kubectl apply -f cluster/ray-job-pool.yaml
# Validated against KubeRay's schema, never deployed. docs/how-to/deploy.md lists what it needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: iris-ray-pool
spec:
  # The store and the model must be the server's.
  entrypoint: >-
    python /opt/iris-ray/jobs/pool.py build products s3://YOUR_BUCKET/catalogue/products.parquet
    --store s3://YOUR_BUCKET/iris --model iris-small --workers 4
  # Each retry gets a new cluster, and encodes only what the store lacks.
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
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          containers:
            - name: ray-head
              image: &image YOUR_REGISTRY/iris-ray:0.1.0
              envFrom: &store
                - secretRef:
                    name: iris-ray-store
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
              volumeMounts: &mounts
                - {name: shared-mem, mountPath: /dev/shm}
          volumes: &volumes
            - name: shared-mem
              emptyDir: {medium: Memory, sizeLimit: 6Gi}
    # A fixed size: the job counts the free GPUs when it starts, and does not wait for an autoscaler.
    workerGroupSpecs:
      - groupName: gpu
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams:
          object-store-memory: "4294967296"
        template:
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
                  requests: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes
