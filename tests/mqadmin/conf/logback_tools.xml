<!-- mqadmin 4.9.8 does not start without this file. -->
<configuration/>
