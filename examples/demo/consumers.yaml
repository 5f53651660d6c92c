# Six pods of examples/consumer.rs, each able to handle 50 messages a second.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 6
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: consumer
          image: consumer:sandbox
          command: [consumer]
          args:
            - --bootstrap-servers=kafka.sandbox:9092
            - --group=orders
            - --topic=orders
            - --rate=50
          resources:
            requests:
              cpu: 10m
              memory: 16Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
