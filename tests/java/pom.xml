<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>duemq</groupId>
  <artifactId>java-suite</artifactId>
  <version>0</version>

  <properties>
    <client>4.9.8</client>
    <bin>${project.basedir}/../../target/release</bin>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-client</artifactId>
      <version>${client}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>2.13.2</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <!-- Classes compiled against one client must not run against the other. -->
    <directory>${project.basedir}/target/${client}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
            <arg>-proc:none</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <configLocation>checkstyle.xml</configLocation>
          <includeTestSourceDirectory>true</includeTestSourceDirectory>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <!-- The tests mostly wait, so more JVMs than cores pay off. -->
          <forkCount>3</forkCount>
          <!-- The client reads its header encoding once for each JVM. -->
          <reuseForks>false</reuseForks>
          <failIfNoTests>true</failIfNoTests>
          <!-- The Netty of client 4.5.1 needs java.nio open. Clients log under user.home. -->
          <argLine>
            --add-opens=java.base/java.nio=ALL-UNNAMED
            "-Duser.home=${project.build.directory}/home"
            -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
          </argLine>
          <systemPropertyVariables>
            <duemq.bin>${bin}</duemq.bin>
            <duemq.logs>${project.build.directory}/broker-logs</duemq.logs>
            <client.version>${client}</client.version>
            <junit.jupiter.execution.timeout.default>120s</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
