std_msgs/Header header
string sentence
