<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>duemq</groupId>
    <artifactId>client-suites</artifactId>
    <version>0</version>
    <relativePath>../../clients</relativePath>
  </parent>
  <artifactId>grpc-spring-suite</artifactId>

  <properties>
    <tests>${project.basedir}/../..</tests>
  </properties>

  <dependencies>
    <!-- It brings rocketmq-client-java 5.0.7. -->
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-v5-client-spring-boot-starter</artifactId>
      <version>2.3.1</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
