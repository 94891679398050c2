apiVersion: v2
name: segmentry
description: Back Kafka up into Parquet, erase records from it, and restore it
type: application
version: 0.2.0
appVersion: "0.2.0"
keywords: [kafka, backup, parquet, erasure, operator]
