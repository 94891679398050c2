# Every five minutes, erases the records that match a row of a new CSV file. The header names the fields:
#   firstName,lastName
#   Jane,Doe
apiVersion: segmentry.io/v1alpha1
kind: SegmentPurgeTask
metadata:
  name: gdpr
spec:
  table: users
  inputDirURI: s3://backups/requests/users/
  schedule: "0 */5 * * * ?"
