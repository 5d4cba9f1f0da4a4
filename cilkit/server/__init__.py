"""`cilkit serve`: routes and the labelling page, on top of `cilkit.api` alone.

running     checks the flags, opens the socket, and runs the rest
app         the FastAPI application, and how errors become responses
guard       who may ask: the token, the host's name and the page's origin
routes      one function a route, as in `*_routes`; `messages` has what they take and give
service     what the routes work with
uploads     the limits on photos that are sent
network     shares the backbone between predictions, lessons and the inbox
teaching    a lesson, an edit and an undo, as calls of the model
journal     each tab's Undo and Redo, of the `actions` and `answers` that it has made
keeper      the model: saves each change before it is acknowledged, and takes up other programs'
watching    notices that a folder has been written
batching    lets requests that arrive together share one piece of work
inbox       finds and embeds the photos of `--inbox`
labelling   keeps the inbox sorted while the model changes; `sheets` has the order
answers     names and `marks` for its photos, and the refusal of stale ones
suspects    its labels that deserve a second look
pictures    previews and heat maps, as JPEG
monitoring  drift and metrics
reference   /docs, from the routes
page/       the labelling page
"""
