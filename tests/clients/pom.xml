<?xml version="1.0" encoding="UTF-8"?>
<!-- The parent of the mqadmin, Spring and gRPC suites. Each compiles src/main of this directory as its own. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>duemq</groupId>
  <artifactId>client-suites</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <!-- The directory of all suites. -->
    <tests>${project.basedir}/..</tests>
    <bin>${tests}/../target/release</bin>
    <!-- The tests mostly wait, so more JVMs than cores pay off. -->
    <forkCount>3</forkCount>
    <failIfNoTests>true</failIfNoTests>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.4</version>
    </dependency>
  </dependencies>

  <build>
    <sourceDirectory>${tests}/clients/src/main/java</sourceDirectory>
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
            <!-- Some of the dependencies' manifests name jars that do not exist. -->
            <arg>-Xlint:all,-path</arg>
            <arg>-Werror</arg>
            <arg>-proc:none</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <configLocation>${tests}/java/checkstyle.xml</configLocation>
          <includeTestSourceDirectory>true</includeTestSourceDirectory>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <failIfNoTests>${failIfNoTests}</failIfNoTests>
          <!-- Clients log under user.home, and mqadmin leaves files where it runs. -->
          <workingDirectory>${project.build.directory}</workingDirectory>
          <argLine>
            "-Duser.home=${project.build.directory}/home"
            -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
          </argLine>
          <systemPropertyVariables>
            <duemq.bin>${bin}</duemq.bin>
            <duemq.logs>${project.build.directory}/broker-logs</duemq.logs>
            <junit.jupiter.execution.timeout.default>240s</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
