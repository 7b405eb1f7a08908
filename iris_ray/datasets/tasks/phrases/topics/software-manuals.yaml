# Tables of contents of software manuals. The phrases are model-written.

database-manual:
  heading: "Contents; Server administration"
  role: link
  entries:
    - {labels: "Backup and Restore; Dumping your data", asks: "how do I keep a copy in case the disk dies; read about recovering lost tables; safeguard my data"}
    - {labels: "Client Authentication", asks: "control who may connect; the chapter on passwords and logins; why is my connection rejected for this user"}
    - {labels: "Replication; High Availability and Standby Servers", asks: "keep a second machine in sync with the primary; set up automatic failover; I want read-only followers to share the load"}
    - {labels: "Indexes", asks: "speed up lookups on one column; when is a B-tree better than a hash; avoid scanning the whole table for one row"}
    - {labels: "Concurrency Control; Transactions and Locking", asks: "two clients update the same row at once, what happens; explain isolation levels; I keep getting deadlocks"}
    - {labels: "Data Types", asks: "should money be stored as numeric or float; what kinds of values can a column hold; the range of a bigint"}
    - {labels: "Full Text Search", asks: "find documents containing a word in any of its forms; rank articles by keyword relevance; stemming and stop words"}
    - {labels: "Table Partitioning", asks: "split a huge relation by month; store rows in separate pieces according to key range; carve my data into smaller child tables"}
    - {labels: "Triggers", asks: "run a function whenever a row is inserted; react automatically to deletes; before and after hooks on updates"}
    - {labels: "Routine Vacuuming; Reclaiming Storage", asks: "get disk space back after deleting rows; clean up dead tuples; my tables and indexes are bloated"}
    - {labels: "Localization; Character Sets and Collation", asks: "accented names sort in the wrong order; switch the encoding to UTF-8; language-specific ordering of text"}

language-tutorial:
  heading: "The tutorial; Language guide"
  role: link
  entries:
    - {labels: "Control Flow; Conditionals and Loops", asks: "how do I write an if statement; repeat a block ten times; learn about while, break and continue"}
    - {labels: "Defining Functions", asks: "give a parameter a default value; how to return a result to the caller; keyword arguments"}
    - {labels: "Errors and Exceptions", asks: "stop my program crashing when a function fails; try and catch syntax; I want to raise my own failure type"}
    - {labels: "Classes; Objects and Inheritance", asks: "the object-oriented part; how do constructors work; override a parent's method"}
    - {labels: "Modules and Packages", asks: "split my program over several source files; how does import find things; organise code into namespaces"}
    - {labels: "Input and Output; Reading and Writing Files", asks: "save results to disk; ask the user to type something; load a text document line by line"}
    - {labels: "Collections; Data Structures", asks: "lists, sets and dictionaries; store key-value pairs; append an item to an array"}
    - {labels: "Concurrency; Threads and Async", asks: "do several things at the same time; what does await mean; protect a shared counter with a mutex"}
    - {labels: "Generics", asks: "write one function that works for any type; type parameters and bounds; what is the T in angle brackets"}
    - {labels: "Memory Management; Ownership and Lifetimes", asks: "when do objects get freed; stack versus heap; avoid leaks and dangling pointers"}
    - {labels: "Macros; Metaprogramming", asks: "code that writes code; expand syntax at compile time; generate boilerplate automatically"}

standard-library-index:
  heading: "Library reference; Module index"
  role: link
  entries:
    - {labels: "datetime — Dates and times; time", asks: "add three days to a timestamp; convert between time zones; find out which weekday it is"}
    - {labels: "re — Regular expressions; regex", asks: "match a pattern in a string; docs on capture groups; search and replace with wildcards"}
    - {labels: "json — Encoder and decoder", asks: "parse the curly-brace payload from a web API; serialise a dict for JavaScript; pretty-print nested objects as text"}
    - {labels: "random — Pseudo-random numbers; rand", asks: "shuffle a list; simulate a dice roll; pick an item by chance"}
    - {labels: "pathlib — Filesystem paths; filepath", asks: "join a folder and a file name; get a file's extension; check whether a directory exists"}
    - {labels: "subprocess — Process management; exec", asks: "run a shell command from my script; capture another program's output; launch an external executable"}
    - {labels: "hashlib — Secure hashes; digest", asks: "compute a SHA-256; checksum a file; I need an MD5 fingerprint"}
    - {labels: "socket — Low-level networking; net", asks: "open a TCP connection; listen on a port; send UDP packets"}
    - {labels: "argparse — Command-line parsing; flag", asks: "give my script a --verbose option; read the arguments the user passed; generate a usage message"}
    - {labels: "zipfile — Work with archives; compress", asks: "bundle several files into a smaller one; extract a compressed download; unpack a .zip"}
    - {labels: "math — Mathematical functions", asks: "take a square root; sine and cosine; where is the constant pi"}
    - {labels: "logging — Event logs", asks: "record warnings with severity levels; write debug messages to a rotating file; replace my print statements with proper diagnostics"}

version-control-commands:
  heading: "Command reference; Commands"
  role: link
  entries:
    - {labels: "clone", asks: "get a local copy of a remote repository; download the project for the first time; start working from someone's repo URL"}
    - {labels: "commit", asks: "record my staged changes; save a snapshot with a message; amend what I last checked in"}
    - {labels: "branch", asks: "start a separate line of development; list my lines of work; delete an old feature head"}
    - {labels: "merge", asks: "join two histories together; bring the feature branch into main; combine a colleague's work with mine"}
    - {labels: "stash", asks: "put unfinished edits aside for a moment; shelve my work without a commit; temporarily clean the working tree"}
    - {labels: "log", asks: "browse the history; list last week's commits; show past revisions in order"}
    - {labels: "diff", asks: "see which lines I changed; compare two branches; view my edits as a patch"}
    - {labels: "blame; annotate", asks: "who wrote this line; find the author of each part of a file; show the last person to touch every line"}
    - {labels: "push", asks: "upload my commits; publish my branch to the server; send local work to the remote"}
    - {labels: "tag", asks: "mark this revision as v2.0; name a release point; put a permanent label on a commit"}
    - {labels: "bisect", asks: "find which commit introduced the bug; binary search through history; narrow down a regression between good and bad versions"}
    - {labels: "revert", asks: "undo a commit that is already public; back out a bad change; apply the inverse of an earlier patch"}

ui-kit-components:
  heading: "Components; Component library"
  role: link
  entries:
    - {labels: "Dialog; Modal", asks: "a window that blocks the page until answered; ask are you sure before deleting; overlay box with confirm and cancel"}
    - {labels: "Tooltip", asks: "show a hint on hover; a little text bubble explaining an icon; help that appears when the pointer rests on something"}
    - {labels: "Accordion; Collapse", asks: "sections that expand and fold; build an FAQ with hidden answers; stacked panels that open one at a time"}
    - {labels: "Date Picker; Calendar", asks: "let people choose a day; an input for check-in and check-out; birthday field with a month grid"}
    - {labels: "Slider; Range", asks: "drag a handle to set a value; build a volume control; pick a number along a track"}
    - {labels: "Toast; Snackbar", asks: "a brief message that disappears by itself; flash saved in the corner; non-blocking notification"}
    - {labels: "Avatar", asks: "show a user's round photo; profile picture with initials as fallback; a small face beside each comment"}
    - {labels: "Breadcrumb", asks: "show where this page sits in the hierarchy; a trail of parent links; path back up to home"}
    - {labels: "Data Table; Data Grid", asks: "rows with sortable columns; display records like a spreadsheet; tabular results with a sticky header"}
    - {labels: "Progress; Spinner", asks: "indicate that something is loading; show percent complete; a busy indicator"}
    - {labels: "Switch; Toggle", asks: "an on/off control; let users flip a boolean setting; two-state pill that slides"}
    - {labels: "Carousel", asks: "rotate through images; a swipeable slideshow; banner that cycles between slides"}

web-framework-guide:
  heading: "Guides; Framework documentation"
  role: link
  entries:
    - {labels: "Routing; URL dispatcher", asks: "map an address to a handler; read a parameter from the path; define endpoints"}
    - {labels: "Templates; Rendering views", asks: "put variables into HTML; share one layout between pages; loop over items in markup"}
    - {labels: "Migrations", asks: "add a column to an existing schema; version my database changes; roll back a table alteration"}
    - {labels: "Middleware", asks: "run code before every request; intercept all responses to add a header; chain wrappers around handlers"}
    - {labels: "Sessions and Cookies", asks: "remember a visitor between requests; keep per-browser state; store a value on the client with an expiry"}
    - {labels: "Form Validation", asks: "reject a submission with a missing field; check that user input is well formed; show errors next to inputs"}
    - {labels: "Caching", asks: "avoid recomputing an expensive page; keep results in Redis for five minutes; invalidate stale fragments"}
    - {labels: "Testing", asks: "simulate requests and assert on the answers; set up fixtures and mocks; verify my routes automatically"}
    - {labels: "Deployment; Going to production", asks: "put my app on a real server; checklist before going live; host the site behind nginx"}
    - {labels: "Internationalization; i18n", asks: "offer my site in French too; translate interface strings; plural rules for each locale"}
    - {labels: "Background Jobs; Task queues", asks: "do slow work outside the request; run something nightly; hand processing to a worker"}
    - {labels: "WebSockets", asks: "push live updates to the browser; build a real-time chat; keep a two-way connection open"}

project-docs-home:
  heading: "Documentation; Project docs"
  role: link
  entries:
    - {labels: "Installation; Setup", asks: "get it onto my laptop; which pip command do I need; system requirements and binaries"}
    - {labels: "Quickstart; Your first project", asks: "a five-minute hello world; I've installed it, now what; the shortest walkthrough for a beginner"}
    - {labels: "API Reference", asks: "look up a method's signature; every class and its parameters; exact return types"}
    - {labels: "Changelog; Release notes", asks: "what's new in the latest version; which bugs were fixed in 3.2; history of updates"}
    - {labels: "Upgrade Guide; Migrating from v1", asks: "port my old code to the new major version; deal with breaking changes; what must I rewrite when moving off the previous release"}
    - {labels: "Contributing", asks: "I want to submit a patch; rules for pull requests; help develop the project"}
    - {labels: "License", asks: "may I use this commercially; is it MIT or GPL; legal terms for redistribution"}
    - {labels: "Troubleshooting; Common problems", asks: "it won't start; fixes for frequent errors; something broke after installation"}
    - {labels: "Roadmap", asks: "what features are planned; where is the project heading; what's coming next year"}
    - {labels: "Glossary", asks: "what does this jargon mean; definitions of terms; explain the vocabulary"}
    - {labels: "Benchmarks", asks: "how fast is it compared with rivals; throughput measurements; see latency numbers"}
    - {labels: "Security Policy", asks: "report a vulnerability privately; responsible disclosure contact; I found an exploitable flaw"}

shell-utilities:
  heading: "Manual pages; Core utilities"
  role: link
  entries:
    - {labels: "grep", asks: "find lines containing a word; search inside files for a pattern; filter output by regex"}
    - {labels: "chmod", asks: "make a script executable; change file permissions; remove write access for others"}
    - {labels: "tar", asks: "pack a folder into one archive; extract a .tgz; bundle files for transfer"}
    - {labels: "curl", asks: "fetch a URL from the terminal; send a POST request; download a web page"}
    - {labels: "ssh", asks: "log in to a remote machine; open an encrypted shell on a server; tunnel a port through another host"}
    - {labels: "kill", asks: "stop a hung process; send a signal to a PID; terminate a program"}
    - {labels: "df", asks: "how much disk space is free; see how full each filesystem is; capacity of mounted volumes"}
    - {labels: "sort", asks: "put lines in alphabetical order; arrange a file by its second column; order numbers from high to low"}
    - {labels: "tail", asks: "show the last lines of a file; follow a log as it grows; print only the end"}
    - {labels: "crontab", asks: "schedule a job every night; run a script hourly; edit my recurring tasks"}
    - {labels: "mkdir", asks: "create a folder; make nested directories; I need a new empty directory"}
    - {labels: "wc", asks: "count the lines in a file; how many words are in this text; tally characters"}

dataframe-api:
  heading: "DataFrame methods; API index"
  role: link
  entries:
    - {labels: "read_csv()", asks: "load a comma-separated file; import delimited text as a table; open a spreadsheet export"}
    - {labels: "groupby()", asks: "total sales for each region; aggregate by category; split rows into buckets and average them"}
    - {labels: "merge(); join()", asks: "combine two tables on a key; match orders to customers by id; the equivalent of VLOOKUP"}
    - {labels: "fillna()", asks: "replace missing values with zero; impute the blanks; carry the last observation into gaps"}
    - {labels: "drop_duplicates()", asks: "remove repeated rows; keep only unique records; dedupe my table"}
    - {labels: "sort_values()", asks: "order rows by price; put the biggest first; arrange ascending on a column"}
    - {labels: "pivot()", asks: "reshape from long to wide; turn row values into columns; spread categories across the header"}
    - {labels: "rolling()", asks: "compute a moving average; sliding window statistics; smooth over the last seven points"}
    - {labels: "astype()", asks: "convert a column from string to integer; cast to float; change the dtype"}
    - {labels: "describe()", asks: "quick summary statistics; mean, min and quartiles of every column; an overview of my numbers"}
    - {labels: "plot()", asks: "draw a chart; visualise a series as a line; make a bar graph"}
    - {labels: "rename()", asks: "change column names; relabel the headers; call a field something else"}

cloud-services:
  heading: "Services; Product documentation"
  role: link
  entries:
    - {labels: "Virtual Machines; Compute instances", asks: "rent a Linux server; launch a box with eight cores; I need a host with root access"}
    - {labels: "Object Storage; Buckets", asks: "keep millions of images cheaply; somewhere to upload blobs; file hosting compatible with S3"}
    - {labels: "Serverless Functions", asks: "run code without managing machines; pay per invocation; execute a snippet on each event"}
    - {labels: "Managed Databases", asks: "hosted Postgres; have someone else run my MySQL; a relational store with automatic patching"}
    - {labels: "DNS; Domains", asks: "add a CNAME record; point my hostname at an address; manage nameservers"}
    - {labels: "Load Balancers", asks: "spread traffic across servers; route requests only to healthy backends; one front end for many virtual machines"}
    - {labels: "Identity and Access Management; IAM", asks: "give a teammate read-only rights; roles and policies; restrict what a service account can do"}
    - {labels: "Content Delivery Network; CDN", asks: "serve assets from near the visitor; edge caching; make static files load fast worldwide"}
    - {labels: "Monitoring and Alerts", asks: "page me when CPU spikes; graph resource metrics; be told when my database goes down"}
    - {labels: "Kubernetes; Container clusters", asks: "orchestrate pods; deploy a Helm chart; run Docker images across nodes"}
    - {labels: "Message Queues; Pub/Sub", asks: "decouple producers from consumers; buffer events between services; publish to a topic"}

rest-api-guide:
  heading: "API documentation; Developers"
  role: link
  entries:
    - {labels: "Authentication; API keys", asks: "where does the bearer token go; I get 401 on every call; prove who my client is"}
    - {labels: "Rate Limits", asks: "how many calls per minute are allowed; why am I being throttled; handle a 429"}
    - {labels: "Pagination", asks: "I only get the first 100 results; use the cursor to fetch more; walk through a long list in chunks"}
    - {labels: "Webhooks", asks: "have you call my server when something happens; receive events without polling; register a callback URL"}
    - {labels: "Error Codes", asks: "list of failure statuses; what does the problem object contain; decode a 422 response"}
    - {labels: "Versioning", asks: "pin my integration to one revision of the API; how long are old endpoints supported; deprecation schedule"}
    - {labels: "SDKs; Client libraries", asks: "is there a Python package; official wrapper for Java; avoid writing raw HTTP calls"}
    - {labels: "Sandbox; Test mode", asks: "try it without touching real data; fake card numbers for development; a safe environment to experiment in"}
    - {labels: "Idempotency", asks: "retry without charging twice; make repeated requests safe; prevent duplicates after a timeout"}
    - {labels: "Batch Requests; Bulk operations", asks: "send many actions in a single call; create a thousand records at once; group updates into one round trip"}

css-reference:
  heading: "Styling reference; Utilities"
  role: link
  entries:
    - {labels: "Flexbox", asks: "align items along one row; justify-content options; let children grow to fill a line"}
    - {labels: "Grid", asks: "two-dimensional layout; define rows and columns together; named template areas"}
    - {labels: "Typography; Fonts", asks: "make the text bold; change the typeface; set line height"}
    - {labels: "Spacing; Margin and padding", asks: "add room around an element; the content touches the edge of its box; push two blocks apart"}
    - {labels: "Borders", asks: "round the corners; draw a line around a box; dashed outline"}
    - {labels: "Animations; Transitions", asks: "fade an element in; define keyframes; make a change happen smoothly over time"}
    - {labels: "Media Queries; Breakpoints", asks: "different layout on phones; make the site responsive; apply rules only on wide screens"}
    - {labels: "Z-index; Stacking order", asks: "my menu is hidden behind the header; bring an element to the front; control which layer is on top"}
    - {labels: "Overflow", asks: "content spills out of its container; add a scrollbar; clip what doesn't fit"}
    - {labels: "Backgrounds", asks: "put an image behind the text; fill a section with a gradient; repeat a pattern as backdrop"}
    - {labels: "Selectors", asks: "target every second child; match elements by attribute; how do pseudo-classes work"}
