# Erases a person from every table of the Storage `sink`, keeps their bookings without their name, and signs the receipt.
# A request names them by either cell:
#   userId,email
#   4711,lee@example.org
# Make the key first:
#   openssl genpkey -algorithm ed25519 -out key.pem && kubectl create secret generic receipts --from-file=key.pem
apiVersion: segmentry.io/v1alpha1
kind: SegmentPurgeTask
metadata:
  name: people
spec:
  storage: sink
  inputDirURI: s3://backups/requests/people/
  match: Any
  ignoreCase: [email]
  fieldMappings:
    - {topic: bookings, field: email, path: passengers.email}
    - {topic: logs, field: email, path: _value, contains: true}
  redact:
    - {topic: bookings, paths: [passengers.name, passengers.email]}
  signingKeyFrom:
    secretKeyRef: {name: receipts, key: key.pem}
  schedule: "0 */5 * * * ?"
  dryRun: true # Read status.lastRun.tables, then remove this line.
