# The server on Kubernetes: kubectl apply -f cluster/ray-service.yaml
# Validated against KubeRay's schema, never deployed. docs/how-to/deploy.md lists the placeholders and the Secrets.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: iris-ray
spec:
  # A change under rayClusterConfig starts a second cluster, and moves the traffic once that one serves.
  upgradeStrategy:
    type: NewCluster
  rayClusterDeletionDelaySeconds: 120
  # The same as serve_configs/cluster.yaml, which gives the reasons.
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
    applications:
      - name: iris-ray
        route_prefix: /
        import_path: iris_ray.serve.app:build
        args:
          store: s3://YOUR_BUCKET/iris
          device: cuda
          gpus_per_replica: 1
          cpus_per_replica: 6
          memory_resource: "node:__internal_head__"
          memory_bytes: 4GiB
          pool_bytes: 8GiB
          batches_in_flight: 16
          drain_seconds: 300
          encoders:
            min_replicas: 0
            max_replicas: 8
            target_ongoing_requests: 2
            metrics_interval_s: 2
            look_back_period_s: 10
            upscale_delay_s: 10
            downscale_delay_s: 300
            downscale_to_zero_delay_s: 1800
          high_heads:
            min_replicas: 1
            max_replicas: 4
            target_ongoing_requests: 8
            upscale_delay_s: 30
            downscale_delay_s: 600
          low_heads:
            min_replicas: 1
            max_replicas: 2
            target_ongoing_requests: 16
            upscale_delay_s: 30
            downscale_delay_s: 600
          gateways:
            min_replicas: 2
            max_replicas: 8
            target_ongoing_requests: 16
            upscale_delay_s: 10
            downscale_delay_s: 600
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    # No probes are given, so KubeRay adds its own. Those keep traffic from a worker whose Serve proxy is draining.
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
        num-gpus: "0"
        object-store-memory: "15032385536" # 14 GiB
      template:
        metadata:
          annotations:
            # The Memory replica lives here.
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        spec:
          terminationGracePeriodSeconds: 90
          containers:
            - name: ray-head
              image: &image YOUR_REGISTRY/iris-ray:0.1.0
              env: &env
                # Here and not in serveConfigV2, so that a new model gets a new cluster while the old one serves.
                - name: IRIS_RAY_MODEL
                  value: iris-small
                - name: IRIS_RAY_API_KEY
                  valueFrom:
                    secretKeyRef:
                      name: iris-ray-api
                      key: api-key
                # On SIGTERM, Ray drains the node for this long. It must be less than the pod's grace period.
                - name: RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S
                  value: "60"
              envFrom: &store
                - secretRef:
                    name: iris-ray-store
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: "7", memory: 28Gi}
                limits: {cpu: "7", memory: 28Gi}
              volumeMounts: &mounts
                - {name: shared-mem, mountPath: /dev/shm}
          volumes: &volumes
            # The object store. It counts toward the container's memory limit.
            - name: shared-mem
              emptyDir: {medium: Memory, sizeLimit: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 14
        rayStartParams:
          object-store-memory: "15032385536"
        template:
          spec:
            terminationGracePeriodSeconds: 90
            nodeSelector:
              nvidia.com/gpu.family: ampere
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                env: *env
                envFrom: *store
                ports:
                  - {name: serve, containerPort: 8000}
                resources:
                  requests: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes
