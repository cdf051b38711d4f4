# Audits the backups of a fleet each night, and writes one page to a bucket. See docs/scheduling.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: keyward-audit
spec:
  schedule: "30 4 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
          containers:
            - name: keyward
              # Your own image, with keyward on its PATH and the system's CA certificates.
              image: registry.example.com/keyward:latest
              command: [keyward]
              args:
                - audit
                - cache-1=s3://backups/cache-1/
                - cache-2=s3://backups/cache-2/
                - --schema=/etc/keyward/keyward.toml
                # The job then fails only if an instance could not be read, and not for findings.
                - --fail-on=never
                - --output=s3://backups/reports/fleet.html
              envFrom:
                # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and, outside Amazon, AWS_ENDPOINT_URL.
                - secretRef:
                    name: keyward-s3
              resources:
                requests: { cpu: "1", memory: 256Mi }
                limits: { memory: 512Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: schema, mountPath: /etc/keyward, readOnly: true }
                - { name: scratch, mountPath: /tmp }
          volumes:
            - name: schema
              configMap: { name: keyward-schema }
            - name: scratch
              emptyDir: {}
