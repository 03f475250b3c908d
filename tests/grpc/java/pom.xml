<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>duemq</groupId>
    <artifactId>client-suites</artifactId>
    <version>0</version>
    <relativePath>../../clients</relativePath>
  </parent>
  <artifactId>grpc-java-suite</artifactId>

  <properties>
    <sdk>5.2.0</sdk>
    <suite>java-${sdk}</suite>
    <tests>${project.basedir}/../..</tests>
    <forkCount>1</forkCount>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-client-java</artifactId>
      <version>${sdk}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <!-- Classes compiled against one SDK must not run against another. -->
    <directory>${project.basedir}/target/${suite}</directory>
  </build>
</project>
