# The Kafka cluster.
apiVersion: segmentry.io/v1alpha1
kind: EventHub
metadata:
  name: source
spec:
  kafka:
    # librdkafka's names. Take passwords and certificates from Secrets with `propertiesFrom`.
    properties:
      bootstrap.servers: kafka:9092
