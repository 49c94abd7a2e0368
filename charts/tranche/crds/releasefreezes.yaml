# Generated from the Rust types by `make crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releasefreezes.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: ReleaseFreeze
    plural: releasefreezes
    singular: releasefreeze
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.by
      name: By
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          While it exists, no release in the cluster goes forward. kubectl tranche freeze
          creates it.
        properties:
          metadata:
            type: object
          spec:
            description: Who has stopped the cluster's releases, and why.
            properties:
              by:
                description: The person's user name. The API server refuses anyone else's.
                maxLength: 1024
                type: string
              letThrough:
                description: The releases that go on all the same.
                items:
                  properties:
                    by:
                      description: The person's user name. The API server refuses anyone else's.
                      maxLength: 1024
                      type: string
                    reason:
                      description: Why the person did this.
                      maxLength: 240
                      minLength: 1
                      type: string
                    release:
                      description: The release's ID, from the Rollout's status.release.id.
                      type: string
                    rollout:
                      description: The Rollout, as NAMESPACE/NAME.
                      type: string
                  required:
                  - rollout
                  - release
                  - reason
                  type: object
                maxItems: 100
                type: array
              reason:
                description: Why the person did this.
                maxLength: 240
                minLength: 1
                type: string
            required:
            - reason
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: "name it cluster: there is only one freeze"
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
