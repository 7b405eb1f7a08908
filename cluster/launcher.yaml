# A100 nodes, with CPU workers for data, on AWS: ray up cluster/launcher.yaml
# Validated against Ray's schema, never launched. docs/how-to/deploy.md lists the placeholders and the secret.
cluster_name: iris-ray
# `ray up` copies this machine's token to the nodes, and makes one if there is none.
auth_mode: token
max_workers: 6
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-west-2
  # One zone, as the GPU nodes exchange gradients at every step.
  availability_zone: us-west-2a
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR_REGISTRY/iris-ray:0.1.0
  container_name: iris-ray
  pull_before_run: true
  run_options:
    - --ulimit nofile=65536:65536
    # The object store, and NCCL beside it.
    - --shm-size=24g
    - --env-file /home/ubuntu/iris-ray.env

head_node_type: head
# A job counts the free CPUs and GPUs when it starts, and does not wait for the autoscaler. It gets the min_workers.
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.4xlarge
      ImageId: &machine_image YOUR_AMI
      IamInstanceProfile: {Name: YOUR_HEAD_PROFILE}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3}
  ampere:
    min_workers: 1
    max_workers: 2
    resources: {CPU: 96, GPU: 8}
    docker:
      worker_run_options: [--gpus all]
    node_config:
      InstanceType: p4d.24xlarge
      ImageId: *machine_image
      IamInstanceProfile: &worker_profile {Name: YOUR_WORKER_PROFILE}
      BlockDeviceMappings: *disk
  data:
    min_workers: 2
    max_workers: 4
    resources: {CPU: 32}
    node_config:
      InstanceType: m6i.8xlarge
      ImageId: *machine_image
      IamInstanceProfile: *worker_profile
      BlockDeviceMappings: *disk

# These run on each machine, before its container starts.
initialization_commands:
  # The GPUs of a p4d talk through NVSwitch. Until its Fabric Manager runs, CUDA gives error 802.
  - if lspci | grep -qi 'bridge.*nvidia'; then sudo systemctl start nvidia-fabricmanager; fi
  - >-
    umask 077 && aws secretsmanager get-secret-value --region us-west-2 --secret-id iris-ray
    --query SecretString --output text > /home/ubuntu/iris-ray.env

# The image has everything. Left out, these would be Ray's defaults, which install packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --object-store-memory=15032385536
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --object-store-memory=15032385536
