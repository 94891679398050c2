<?xml version="1.0" encoding="UTF-8"?>
<!-- Only a list of jars to fetch: the library behind Pinot's minion tasks, at the versions that Pinot ships. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.segmentry</groupId>
  <artifactId>pinot-peer</artifactId>
  <version>1</version>
  <properties>
    <pinot.version>1.5.1</pinot.version>
  </properties>
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.pinot</groupId>
        <artifactId>pinot</artifactId>
        <version>${pinot.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>
  <dependencies>
    <dependency>
      <groupId>org.apache.pinot</groupId>
      <artifactId>pinot-core</artifactId>
      <version>${pinot.version}</version>
    </dependency>
  </dependencies>
</project>
