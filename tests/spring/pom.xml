<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>duemq</groupId>
    <artifactId>client-suites</artifactId>
    <version>0</version>
    <relativePath>../clients</relativePath>
  </parent>
  <artifactId>spring-suite</artifactId>

  <dependencies>
    <!-- It brings Spring Boot 2.7.18 and rocketmq-client 5.3.2. -->
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-spring-boot-starter</artifactId>
      <version>2.3.6</version>
      <scope>test</scope>
      <exclusions>
        <!-- Unused over remoting, and its version ranges send Maven to a snapshot repository. -->
        <exclusion>
          <groupId>io.grpc</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
