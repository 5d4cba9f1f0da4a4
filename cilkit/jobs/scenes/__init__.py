"""The commands on photos with boxes: choosing them, answering, drawing and scoring."""
