# Optional: typed columns and indexes for a topic, from Pinot's schema and table config.
apiVersion: segmentry.io/v1alpha1
kind: Table
metadata:
  name: users
spec:
  storage: sink
  topic: users
  schema:
    schemaName: users
    dimensionFieldSpecs:
      - {name: userId, dataType: LONG}
      - {name: firstName, dataType: STRING}
      - {name: lastName, dataType: STRING}
  tableConfig:
    tableName: users
    tableIndexConfig:
      # As in Pinot, a refresh builds these, unless createInvertedIndexDuringSegmentGeneration is true.
      invertedIndexColumns: [userId]
