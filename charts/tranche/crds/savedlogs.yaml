apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: savedlogs.logs.tranche.dev
spec:
  group: logs.tranche.dev
  scope: Namespaced
  names: {kind: SavedLog, plural: savedlogs, singular: savedlog}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The last lines that the containers of a failed release printed. Read them with `kubectl tranche logs`.
          type: object
          properties:
            revision: {type: string, description: The revision that was being judged.}
            savedAt: {type: string, description: When the controller read the logs.}
            containers:
              type: array
              description: One entry for each container whose log was read.
              items:
                type: object
                properties:
                  pod: {type: string, description: The pod's name.}
                  node: {type: string, description: The node that the pod ran on.}
                  container: {type: string, description: The container's name.}
                  lines: {type: string, description: The last lines of the container's log.}
                  error: {type: string, description: "Why the log could not be read, if it could not."}
