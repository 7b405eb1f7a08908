# API indexes and references of developer tools. The phrases are model-written.

string-methods:
  heading: "String methods; Instance methods"
  role: link
  entries:
    - {labels: "split()", asks: "break a sentence into words; cut text at every comma; turn a delimited line into a list"}
    - {labels: "trim(); strip()", asks: "remove surrounding whitespace; get rid of the trailing newline; drop blanks from both ends"}
    - {labels: "replace()", asks: "swap one word for another; substitute a substring; change every dash to an underscore"}
    - {labels: "toUpperCase(); upper()", asks: "make it all capitals; convert to block letters; turn abc into ABC"}
    - {labels: "startsWith()", asks: "check for a prefix; does the text begin with http; test the opening characters"}
    - {labels: "endsWith()", asks: "check for a suffix; does the name finish in .png; test the closing characters"}
    - {labels: "indexOf(); find()", asks: "at what position does a word occur; locate a substring; offset of the first match"}
    - {labels: "padStart(); rjust()", asks: "add leading zeros; fill on the left to a fixed width; right-align with spaces"}
    - {labels: "repeat()", asks: "the same text five times over; build a line of forty dashes; multiply a string"}
    - {labels: "slice(); substring()", asks: "take characters three to seven; extract a part by position; keep just the first ten letters"}
    - {labels: "encode()", asks: "turn text into bytes; get the UTF-8 representation; convert to binary for sending"}

array-methods:
  heading: "Array; Methods"
  role: link
  entries:
    - {labels: "map()", asks: "transform every element; double each number into a new list; apply a function to all items and collect the results"}
    - {labels: "filter()", asks: "keep only the even numbers; drop items that fail a test; select all matching elements"}
    - {labels: "reduce(); fold()", asks: "add everything up into one value; accumulate a total; collapse a list to a single result"}
    - {labels: "push(); append()", asks: "add an item at the end; grow the list by one; tack on another element"}
    - {labels: "pop()", asks: "remove the last item; take the top off a stack; drop and return the final element"}
    - {labels: "reverse()", asks: "flip the order; make it run backwards; put the last first"}
    - {labels: "flat(); flatten()", asks: "un-nest a list of lists; turn nested arrays into one level; get rid of inner brackets"}
    - {labels: "includes(); contains()", asks: "is this value in there; membership test; check whether an item is present"}
    - {labels: "every(); all()", asks: "do all items pass a test; true only if nothing fails; verify each number is positive"}
    - {labels: "join()", asks: "glue items into a string; make comma-separated text; concatenate words with spaces between"}
    - {labels: "sort()", asks: "arrange from small to large; order with a comparator; alphabetise the list"}

http-client-docs:
  heading: "Advanced usage; User guide"
  role: link
  entries:
    - {labels: "Timeouts", asks: "give up after five seconds; my call hangs forever; limit how long to wait"}
    - {labels: "Retries", asks: "try again on failure; exponential backoff; repeat automatically after a timeout"}
    - {labels: "Proxies", asks: "go through the company gateway; use SOCKS; send traffic via an intermediary"}
    - {labels: "SSL Verification; TLS certificates", asks: "trust a self-signed server; supply my own CA bundle; handshake fails with unknown issuer"}
    - {labels: "Streaming Responses", asks: "download a huge file without filling memory; read the body chunk by chunk; process data as it arrives"}
    - {labels: "Multipart Uploads", asks: "post a file from disk; send an image as form data; attach a document to a request"}
    - {labels: "Redirects", asks: "don't follow a 302; see the chain of hops; stop being forwarded to another URL"}
    - {labels: "Custom Headers", asks: "set the user agent; add Accept-Language; send extra metadata with each call"}
    - {labels: "Query Parameters", asks: "add ?page=2 to the address; pass values in the URL; build the part after the question mark"}
    - {labels: "Connection Pooling", asks: "reuse sockets; keep-alive between calls; avoid reconnecting every time"}

test-framework-docs:
  heading: "How-to guides; Testing documentation"
  role: link
  entries:
    - {labels: "Assertions; Matchers", asks: "check two values are equal; expect an exception; state what the result should be"}
    - {labels: "Fixtures; Setup and teardown", asks: "prepare a database before each test; clean up afterwards; share initial state"}
    - {labels: "Mocking", asks: "fake a network call; replace a dependency with a stub; spy on a function"}
    - {labels: "Parametrized tests", asks: "run the same check on many inputs; table-driven cases; one test, ten data sets"}
    - {labels: "Skipping tests", asks: "don't run this one on Windows; temporarily disable a case; ignore when a library is missing"}
    - {labels: "Code coverage", asks: "which lines never get executed; percentage of source exercised; find untested branches"}
    - {labels: "Parallel execution", asks: "use all my cores; split the suite among workers; run many at once to finish sooner"}
    - {labels: "Snapshot testing", asks: "compare output against a stored copy; golden files; detect changes to rendered markup"}
    - {labels: "Watch mode", asks: "rerun whenever I save; keep checking as I edit; trigger on file changes"}
    - {labels: "Reporters; Output formats", asks: "produce JUnit XML; get an HTML summary of results; change how failures are printed"}

container-manual:
  heading: "Manuals; Container guide"
  role: link
  entries:
    - {labels: "Building images", asks: "write a Dockerfile; package my app with its dependencies; multi-stage compile steps"}
    - {labels: "Volumes; Persisting data", asks: "my files vanish on restart; mount a host folder; keep the database after the container is removed"}
    - {labels: "Networking; Publishing ports", asks: "reach the app from my browser; expose 8080; let two containers talk"}
    - {labels: "Environment variables", asks: "pass in DEBUG=1; load a .env file; supply settings at launch"}
    - {labels: "Resource limits", asks: "cap memory at 2 GB; restrict CPU use; stop one workload hogging the host"}
    - {labels: "Health checks", asks: "detect when the app stops responding; add a liveness probe; mark a service as ready"}
    - {labels: "Registries", asks: "push an image for others to pull; host images privately; where to publish what I built"}
    - {labels: "Viewing logs", asks: "see what it printed; follow stdout; read the output from before the crash"}
    - {labels: "Compose; Multi-container apps", asks: "start web and database with one command; describe the whole stack in YAML; bring up several services together"}
    - {labels: "Pruning unused objects", asks: "free up disk; delete dangling images; clear out old leftovers"}

ml-library-guide:
  heading: "User guide; Machine learning"
  role: link
  entries:
    - {labels: "Classification", asks: "predict spam or not spam; assign samples to known categories; train on discrete labels"}
    - {labels: "Regression", asks: "predict a house price; fit a continuous target; least squares"}
    - {labels: "Clustering", asks: "group similar customers without labels; k-means; discover natural segments"}
    - {labels: "Dimensionality reduction", asks: "project 300 features to two; principal components; compress the feature space"}
    - {labels: "Cross-validation", asks: "k-fold splits; estimate performance on unseen data; rotate the held-out set"}
    - {labels: "Hyperparameter tuning", asks: "grid search; find the best learning rate; try many model settings"}
    - {labels: "Preprocessing", asks: "scale features to unit variance; one-hot encode categories; normalise inputs before training"}
    - {labels: "Metrics and scoring", asks: "compute precision and recall; confusion matrix; how is F1 defined"}
    - {labels: "Outlier detection", asks: "spot anomalies; flag unusual transactions; find points that don't belong"}
    - {labels: "Model persistence", asks: "save a trained estimator; load it later without refitting; export weights to disk"}
    - {labels: "Feature importance", asks: "which inputs matter most; explain what drives predictions; rank variables by influence"}

code-host-repository:
  heading: "Repository; Project navigation"
  role: tab
  entries:
    - {labels: "Code; Files", asks: "browse the source; look at the folder tree; open the src directory"}
    - {labels: "Issues", asks: "report a bug; see known problems; file a feature request"}
    - {labels: "Pull requests; Merge requests", asks: "changes waiting for review; proposed patches; approve a colleague's code"}
    - {labels: "Actions; Pipelines", asks: "did the build pass; see CI runs; why did the workflow fail"}
    - {labels: "Releases", asks: "download the latest binary; published versions; get the 1.4 installer"}
    - {labels: "Wiki", asks: "community-edited pages; read the project's handbook; long-form notes anyone can edit"}
    - {labels: "Discussions", asks: "ask the community a question; open-ended conversation; the project forum"}
    - {labels: "Contributors", asks: "who has worked on this; most active authors; people ranked by commits"}
    - {labels: "Security; Advisories", asks: "known vulnerabilities; alerts on unsafe dependencies; published CVEs"}
    - {labels: "Forks", asks: "copies other people made; derived repositories; who has spun off their own version"}

editor-manual:
  heading: "Editor guide; Using the editor"
  role: link
  entries:
    - {labels: "Debugging", asks: "set a breakpoint; step through my program; inspect variables while it runs"}
    - {labels: "Code completion", asks: "suggestions as I type; autocomplete isn't popping up; finish names for me"}
    - {labels: "Refactoring", asks: "rename a symbol everywhere; extract a method; restructure code safely"}
    - {labels: "Themes", asks: "change the colour scheme; get a darker look; different syntax colours"}
    - {labels: "Key bindings", asks: "remap a shortcut; use Vim keys; assign a hotkey to a command"}
    - {labels: "Extensions; Plugins", asks: "add third-party features; browse the marketplace; install an add-on"}
    - {labels: "Integrated terminal", asks: "run shell commands without leaving; open a console at the bottom; use bash inside the window"}
    - {labels: "Multiple cursors", asks: "type in several places at once; column selection; edit ten lines simultaneously"}
    - {labels: "Snippets", asks: "expand an abbreviation into boilerplate; reusable code templates; save a fragment I often type"}
    - {labels: "Remote development", asks: "edit files on a server; work over SSH; open a project living on another machine"}
    - {labels: "Formatting", asks: "fix indentation on save; tidy up whitespace; apply a code style automatically"}

sql-statements:
  heading: "SQL commands; Statement reference"
  role: link
  entries:
    - {labels: "SELECT", asks: "read rows from a table; query data; fetch the customers in Paris"}
    - {labels: "INSERT", asks: "add a new row; put a record in the table; store a fresh entry"}
    - {labels: "UPDATE", asks: "change a value in existing rows; raise all prices ten percent; correct a customer's address"}
    - {labels: "DELETE", asks: "remove rows matching a condition; erase one record; get rid of old entries but keep the table"}
    - {labels: "CREATE TABLE", asks: "define a new relation; declare columns and a primary key for the first time; make somewhere to store records"}
    - {labels: "ALTER TABLE", asks: "add a column; rename a field; change an existing schema"}
    - {labels: "DROP TABLE", asks: "remove a relation entirely; delete the table and its definition; destroy the structure too"}
    - {labels: "GRANT", asks: "give a user read access; assign privileges; allow a role to insert"}
    - {labels: "EXPLAIN", asks: "show the query plan; why is my select slow; see whether an index is used"}
    - {labels: "ROLLBACK", asks: "abort the transaction; discard uncommitted work; undo everything since begin"}
    - {labels: "CREATE VIEW", asks: "save a query under a name; define a virtual table; reuse a select as though it were a relation"}

command-line-flags:
  heading: "Options; Command-line flags"
  role: link
  entries:
    - {labels: "--verbose", asks: "print more detail; show everything it's doing; chattier output"}
    - {labels: "--quiet", asks: "suppress messages; run silently; print nothing but errors"}
    - {labels: "--dry-run", asks: "preview without changing anything; see what would happen; simulate first"}
    - {labels: "--force", asks: "overwrite without asking; skip the confirmation; go ahead despite warnings"}
    - {labels: "--recursive", asks: "include subfolders; descend the whole tree; process nested directories"}
    - {labels: "--output", asks: "write the result to a file; choose the destination; where it gets saved"}
    - {labels: "--exclude", asks: "skip certain files; ignore node_modules; leave out anything matching a pattern"}
    - {labels: "--jobs", asks: "use eight workers; run in parallel; set the thread count"}
    - {labels: "--config", asks: "load settings from another file; point at my rc file; use alternative preferences"}
    - {labels: "--version", asks: "which release is installed; print the build number; check how old my copy is"}
    - {labels: "--no-color", asks: "turn off ANSI escapes; monochrome output; stop highlighting text in red and green"}

plotting-gallery:
  heading: "Examples; Chart types"
  role: link
  entries:
    - {labels: "Line chart", asks: "show a trend over time; connect daily values; plot a time series"}
    - {labels: "Bar chart", asks: "compare amounts across categories; one column per product; horizontal rectangles for a ranking"}
    - {labels: "Scatter plot", asks: "dots for x against y; look at how two variables correlate; draw individual points"}
    - {labels: "Histogram", asks: "distribution in bins; how often each range of values occurs; frequency of ages"}
    - {labels: "Pie chart; Donut chart", asks: "shares of a whole; percentage slices; a circle divided into wedges"}
    - {labels: "Heatmap", asks: "colour a matrix by value; grid of shaded cells; intensity by hour and weekday"}
    - {labels: "Box plot", asks: "median and quartiles per group; whiskers and outliers; five-number summary as a picture"}
    - {labels: "Choropleth map", asks: "shade countries by population; data by geographic region; colour each state"}
    - {labels: "Sankey diagram", asks: "flows between stages; ribbons showing where energy goes; bands of varying width from source to target"}
    - {labels: "Gantt chart", asks: "project schedule; tasks as bars along a timeline; show start and end dates of activities"}
    - {labels: "Candlestick chart", asks: "open, high, low and close; stock trading graph; daily price ranges for a share"}

package-manager-guide:
  heading: "Guides; Managing packages"
  role: link
  entries:
    - {labels: "Adding dependencies", asks: "pull a library into my project; require a new package; start using a third-party module"}
    - {labels: "Removing dependencies", asks: "uninstall a library; drop something I no longer use; take a package out"}
    - {labels: "Lockfiles", asks: "get identical installs on every machine; freeze exact versions; reproducible resolution"}
    - {labels: "Publishing", asks: "upload my library for others; release to the public index; share my own package"}
    - {labels: "Workspaces", asks: "manage a monorepo; several packages in one repository; link sibling projects"}
    - {labels: "Private registries", asks: "use our company's mirror; install from an internal index; point at a different server with a token"}
    - {labels: "Auditing", asks: "scan for vulnerable libraries; check for known CVEs; are my dependencies safe"}
    - {labels: "Virtual environments", asks: "isolate one project from another; avoid installing globally; activate a separate interpreter"}
    - {labels: "Running scripts", asks: "define a build task; custom commands in the manifest; add a start shortcut"}
    - {labels: "Offline installs", asks: "work without a network; set up an air-gapped machine; use only what's cached"}

game-engine-manual:
  heading: "Engine manual; Topics"
  role: link
  entries:
    - {labels: "Physics", asks: "make objects fall and collide; rigid bodies; add gravity and bounce"}
    - {labels: "Lighting", asks: "cast shadows; my scene is too dark; place a sun and lamps"}
    - {labels: "Audio", asks: "play background music; footstep sound effects; positional volume"}
    - {labels: "Input", asks: "read the gamepad; detect a key press; handle touch gestures"}
    - {labels: "Animation", asks: "make a character walk cycle; blend between poses; rig a skeleton"}
    - {labels: "Navigation; Pathfinding", asks: "have enemies find a route around walls; bake a navmesh; move an agent to a target"}
    - {labels: "Multiplayer", asks: "let friends play together online; sync state between clients; host a lobby"}
    - {labels: "Shaders", asks: "write a custom GPU effect; vertex and fragment programs; code a toon material"}
    - {labels: "Particles", asks: "sparks and smoke; emit lots of tiny sprites; an explosion effect"}
    - {labels: "Tilemaps", asks: "paint a 2D level on a grid; lay out terrain from squares; build a platformer map from a sheet"}
    - {labels: "Exporting your game", asks: "build for Android; make an executable to ship; package it for players"}

image-editor-manual:
  heading: "Tools; Editing photos"
  role: link
  entries:
    - {labels: "Crop", asks: "cut off the edges; trim to a square; keep just the middle of the picture"}
    - {labels: "Resize; Scale image", asks: "make it 800 pixels wide; shrink the dimensions; enlarge the whole photo"}
    - {labels: "Rotate and straighten", asks: "the horizon is tilted; turn it ninety degrees; my photo is sideways"}
    - {labels: "Healing brush; Spot removal", asks: "get rid of a pimple; erase dust specks; retouch a blemish"}
    - {labels: "Layers", asks: "stack elements separately; put one picture on top of another; reorder parts of a composition"}
    - {labels: "White balance", asks: "the photo looks too yellow; correct a colour cast; adjust temperature and tint"}
    - {labels: "Exposure", asks: "brighten a dark shot; it's washed out with too much light; lift by one stop"}
    - {labels: "Sharpen", asks: "make details crisper; fix slight softness; enhance edges"}
    - {labels: "Remove background", asks: "cut out the subject; make everything behind her transparent; isolate a product"}
    - {labels: "Text tool", asks: "add a caption; type words on the picture; put a title over it"}
    - {labels: "Noise reduction", asks: "smooth out grain; clean up a high-ISO shot; speckled night photos"}

http-status-index:
  heading: "Status codes; Response reference"
  role: link
  entries:
    - {labels: "200 OK", asks: "the ordinary success response; code for when everything worked; a normal page load"}
    - {labels: "201 Created", asks: "what to return after making a new resource; response to a post that added a record; signal that the item now exists"}
    - {labels: "301 Moved Permanently", asks: "the page has a new address for good; lasting redirect; forward an old URL"}
    - {labels: "304 Not Modified", asks: "the cached copy is still valid; answer when the ETag matches; nothing changed since last fetch"}
    - {labels: "400 Bad Request", asks: "the client sent malformed input; invalid syntax in the body; unparseable parameters"}
    - {labels: "401 Unauthorized", asks: "credentials are missing; the caller hasn't logged in; expired token response"}
    - {labels: "403 Forbidden", asks: "logged in but not allowed; the user lacks permission; access denied to a known account"}
    - {labels: "404 Not Found", asks: "no such page; the resource doesn't exist; what a dead link returns"}
    - {labels: "429 Too Many Requests", asks: "rate limit exceeded; tell a client to slow down; throttling response"}
    - {labels: "500 Internal Server Error", asks: "the backend crashed; an unhandled exception; generic failure on our side"}
    - {labels: "504 Gateway Timeout", asks: "the upstream took too long; the proxy gave up waiting; no reply in time behind the load balancer"}
