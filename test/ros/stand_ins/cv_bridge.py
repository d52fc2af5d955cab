"""The two calls that the nodes make of cv_bridge, for a ROS that lacks it."""

import numpy as np
from sensor_msgs.msg import Image

_LAYOUTS = {
    "mono8": (np.uint8, 1),
    "mono16": (np.uint16, 1),
    "bayer_rggb8": (np.uint8, 1),
    "bgr8": (np.uint8, 3),
    "rgb8": (np.uint8, 3),
    "bgra8": (np.uint8, 4),
}


class CvBridge:
    def imgmsg_to_cv2(self, message):
        if message.encoding not in _LAYOUTS:
            raise TypeError(f"unknown encoding {message.encoding}")
        dtype, channels = _LAYOUTS[message.encoding]
        rows = np.frombuffer(message.data, dtype).reshape(message.height, -1, channels)
        return rows[:, : message.width].squeeze()

    def cv2_to_imgmsg(self, pixels, encoding, header):
        assert (pixels.dtype, np.atleast_3d(pixels).shape[2]) == _LAYOUTS[encoding]
        height, width = pixels.shape[:2]
        message = Image(header=header, height=height, width=width, encoding=encoding)
        message.data.frombytes(pixels.tobytes())
        message.step = pixels.nbytes // height
        return message
