uname -a
id
ls /
