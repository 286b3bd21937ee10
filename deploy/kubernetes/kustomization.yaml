# Needs PostgreSQL, Redis and an S3 bucket, named in a Secret called dpvar. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml]
images:
  - {name: dpvar, newName: registry.example/dpvar, newTag: 0.5.0}
