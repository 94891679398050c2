# An OFFLINE table, loaded from files instead of a topic.
apiVersion: segmentry.io/v1alpha1
kind: Table
metadata:
  name: customers
spec:
  storage: sink
  input:
    inputDirURI: s3://backups/imports/customers/
    inputFormat: CSV
  schema:
    schemaName: customers
    dimensionFieldSpecs:
      - {name: customerId, dataType: LONG}
      - {name: country, dataType: STRING}
    metricFieldSpecs:
      - {name: orders, dataType: INT}
  tableConfig:
    tableName: customers
    tableType: OFFLINE
    tableIndexConfig:
      invertedIndexColumns: [country]
      createInvertedIndexDuringSegmentGeneration: true
