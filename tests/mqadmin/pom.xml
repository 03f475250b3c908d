<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>duemq</groupId>
    <artifactId>client-suites</artifactId>
    <version>0</version>
    <relativePath>../clients</relativePath>
  </parent>
  <artifactId>mqadmin-suite</artifactId>

  <properties>
    <tools>5.5.0</tools>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-tools</artifactId>
      <version>${tools}</version>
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

  <build>
    <!-- Classes compiled against one version must not run against the other. -->
    <directory>${project.basedir}/target/${tools}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <systemPropertyVariables>
            <rocketmq.home.dir>${project.basedir}</rocketmq.home.dir>
            <tools.version>${tools}</tools.version>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
