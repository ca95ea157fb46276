# Trains fashion_mlp.toml on two parameter servers and three workers, under Kubeflow's training
# operator, which gives each pod its TF_CONFIG. docs/deployment.md tells how to prepare the image,
# the secret and the volume.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: fashion-mlp
spec:
  runPolicy:
    cleanPodPolicy: Running
  tfReplicaSpecs:
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template: &pod
        spec:
          containers:
            - name: tensorflow  # The operator looks for this name.
              image: registry.example.com/actorflow:0.1
              command:
                - actorflow
                - train
                - /usr/local/share/actorflow/examples/fashion_mlp.toml
                - --strategy=sync
                - --replicas=3
                - --dir=/runs/fashion-mlp
                - --listen=0.0.0.0:2222
                - --certificates=/etc/actorflow/certificates
              ports:
                - name: tfjob-port
                  containerPort: 2222
              resources:
                # The thread budget follows this limit. Keep it the same, to get the same weights.
                limits: {cpu: "2", memory: 2Gi}
              volumeMounts:
                - {name: certificates, mountPath: /etc/actorflow/certificates, readOnly: true}
                - {name: runs, mountPath: /runs}
          volumes:
            - name: certificates
              secret: {secretName: actorflow-certificates, defaultMode: 0400}
            - name: runs
              persistentVolumeClaim: {claimName: actorflow-runs}
    PS:
      replicas: 2
      restartPolicy: OnFailure
      template: *pod
