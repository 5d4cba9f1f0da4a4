"""`cilkit serve`: routes and the labelling page, on top of `cilkit.api` alone.

running     checks the flags, opens the socket, and runs the rest
app         the FastAPI application, and how errors become responses
guard       who may ask: the token, the host's name and the page's origin
routes      one function a route; `messages` has what they take and give
uploads     the limits on photos that are sent
network     shares the backbone between predictions, lessons and the inbox
teaching    a lesson, an undo and a redo, as calls of the model
keeper      the model: saves each change before it is acknowledged, and takes up other programs'
watching    notices that a folder has been written
batching    lets requests that arrive together share one piece of work
inbox       finds and embeds the photos of `--inbox`
labelling   keeps the inbox sorted while the model changes; `sheets` has the order
page/       the labelling page, and the page that describes the routes
"""
