# Parts of a page that repeat their controls, in the notation of words.yaml. All model-written.
#   titles    the heading above them
#   nouns     what a task may call one row, which is {n} below
#   columns   pairs of what a row shows, of which a page uses one pattern throughout, and how a task refers to it.
#             The first is always there, and may be a link. {serial} counts up, and {date} has the page's format.
#   actions   ids in actions.yaml
#   shape     rows (the default), or parts: sections that a heading alone tells apart
#   held_out  for validation only
orders:
  titles: Orders; Recent orders; Latest Orders; Order history
  nouns: order; order; purchase
  columns:
    - ["#{serial}; ORD-{serial}; OR{serial}; {serial}", "{n} {}; {n} {}; {n} number {}; {}"]
    - ["{date}", "the {n} [of|from|placed on|dated] {}; the {} {n}"]
    - ["{person}", "{}'s {n}; the {n} [from|by|for|placed by] {}"]
    - ["{money}", "the {} {n}; the {n} [of|for|worth|totalling] {}"]
    - ["{order_status}", "the {} {n}; the {n} [marked|that is] {}"]
  actions: view; edit; delete; refund; track; print; cancel; more; select; status
invoices:
  titles: Invoices; Billing history; Payments
  nouns: invoice; bill
  columns:
    - ["INV-{serial}; 2025/{serial}; Invoice #{serial}", "{n} {}; {}"]
    - ["{company}", "the {} {n}; the {n} [to|for|from] {}"]
    - ["{date}", "the {n} [of|from|due|dated] {}"]
    - ["{money}", "the {} {n}; the {n} [of|for] {}"]
    - ["{invoice_status}", "the {} {n}; the {n} [marked|that is] {}"]
  actions: view; download; pay; print; edit; delete; duplicate; more; select
users:
  titles: Users; Team members; Customers; Employees; Contacts
  nouns: user; person; member
  columns:
    - ["{person}", "{}; {}; {}; the {n} {}"]
    - ["{email}; {handle}", "{}; the {n} [with|listed as] {}"]
    - ["{job}", "the {}; the {n} who works as {}"]
    - ["{city}; {country}; {company}", "the {n} [from|in] {}"]
    - ["{date}", "the {n} who [joined|started] on {}"]
    - ["{user_status}", "the {} {n}"]
  actions: edit; delete; view; message; call; block; role; more; select; enable
profiles:
  titles: People you may know; Our team; Friends; Speakers
  nouns: person
  columns:
    - ["{person}", "{}"]
    - ["{job}", "the {}"]
    - ["{company}; {city}", "the {n} from {}"]
  actions: follow; message; profile; call; more
stock:
  titles: Products; Inventory; Stock
  nouns: product; item
  columns:
    - ["{product}; {synonym_ware}", "[the |]{}"]
    - ["{code}; SKU-{serial}", "{}; [{n}|SKU|part] {}"]
    - ["{money}", "the {} {n}; the {n} [priced|that costs] {}"]
    - ["{stock_status}", "the {n} that is {}"]
  actions: edit; delete; duplicate; view; archive; enable; more; select
cards:
  titles: Featured products; New arrivals; Best sellers; Related products; Search results; You may also like
  nouns: product; item; one
  columns: &wares
    - ["{product}; {product}; {synonym_ware}; {quality} {ware}", "[the |the |]{}"]
    - ["{money}", "the {} {n}; the {n} [for|at|that costs|priced at] {}"]
    - ["{colour}; {size}", "the {} {n}; the {n} in {}"]
    - ["{badge}", "the {n} marked {}"]
  actions: cart; cart; wish; compare; preview; reviews
cart:
  titles: Shopping cart; Your basket; Order summary; My bag
  nouns: item; product
  columns: *wares
  actions: remove; quantity; increase; decrease; wish
menu:
  titles: Menu; Popular dishes; Your order
  nouns: dish; item
  columns:
    - ["{dish}", "[the |]{}"]
    - ["{money}", "the {} {n}"]
  actions: cart; increase; decrease; view
  held_out: true
plans:
  titles: Pricing; Plans; Choose your plan
  nouns: plan; tier; package
  columns:
    - ["{plan}", "the {} {n}; the {} {n}; {}"]
    - ["${5-99} / month; ${5-99}/mo; €{5-99} per month", "the {} {n}; the {n} [for|at|that costs] {}"]
    - ["{2-50} users; {2-50} projects", "the {n} [with|for|that includes] {}"]
    - ["{2-500} GB storage", "the {n} [with|that has] {}"]
  actions: plan; plan; features
inbox:
  titles: Inbox; Messages; Mail
  nouns: email; message; mail
  columns:
    - ["{person}; {person}; {first}; {company}", "the {n} from {}; {}'s {n}; the {n} [sent by|that came from] {}"]
    - ["{mail_subject}", "the {n} [about|titled|with the subject] {}; the {} {n}"]
    - ["{date}; {time}; {2-55} mins ago", "the {n} [of|from|received] {}"]
  actions: select; star; star; delete; archive; reply; forward; unread; snooze
comments:
  titles: Comments; Reviews; Discussion; Activity
  nouns: comment; post; review
  columns:
    - ["{person}; {handle}", "{}'s {n}; the {n} [by|from|written by] {}"]
    - ["{date}; {2-23} hours ago", "the {n} [from|posted] {}"]
    - ["{remark}", "the {n} [that says|saying] {}"]
  actions: reply; like; dislike; report; share; edit; delete; more
articles:
  titles: Blog; Latest news; Recent posts; Top stories
  nouns: article; post; story
  columns:
    - ["{headline}", "[the {n} |]{}; the {} {n}"]
    - ["{person}", "the {n} by {}; {}'s {n}"]
    - ["{date}", "the {n} [of|from|published on] {}"]
    - ["{blurb}", ""]
  actions: read; read; comments; share; bookmark; like
files:
  titles: Files; My Drive; Documents; Attachments
  nouns: file; document
  columns:
    - ["{file}", "{}; the {n} {}"]
    - ["{person}", "the {n} [owned|uploaded] by {}; {}'s {n}"]
    - ["{date}", "the {n} [from|modified on] {}"]
    - ["{1-900} KB; {1-40}.{0-9} MB", "the {} {n}"]
  actions: download; delete; rename; share; view; star; more; select
todo:
  titles: To do list; Tasks; Today; Backlog
  nouns: task; to-do; item
  columns:
    - ["{chore}", "[the {n} |]{}; the {} {n}"]
    - ["{date}; {weekday}", "the {n} due {}"]
    - ["{priority}", "the {} priority {n}"]
  actions: done; edit; delete; assign; more
tickets:
  titles: Tickets; Issues; Support requests
  nouns: ticket; issue; bug
  columns:
    - ["#{serial}; BUG-{serial}", "{n} {}; {}"]
    - ["{problem}", "the {n} [about|where|titled] {}"]
    - ["{person}", "the {n} [from|opened by] {}; {}'s {n}"]
    - ["{priority}", "the {} priority {n}"]
  actions: view; assign; status; reply; delete; select; more
projects:
  titles: Projects; Campaigns; Workspaces
  nouns: project
  columns:
    - ["{project}", "{}; the {} {n}"]
    - ["{person}; {company}", "the {n} [of|led by|for] {}"]
    - ["{date}", "the {n} [created|dated] {}"]
    - ["{1-99}%", "the {n} [at|that is at] {}"]
  actions: view; edit; delete; archive; duplicate; share; star; more
requests:
  titles: Pending approvals; Leave requests; Expense claims; Invitations
  nouns: request
  columns:
    - ["{person}", "{}'s {n}; the {n} [from|by] {}"]
    - ["{date}", "the {n} [of|for] {}"]
    - ["{money}; {2-20} days", "the {n} for {}"]
  actions: approve; reject; view; select
servers:
  titles: Instances; Services; Deployments
  nouns: server; instance; machine
  columns:
    - ["{host}", "{}; the {n} {}"]
    - ["10.0.{0-3}.{2-40}", "{}; the {n} at {}"]
    - ["{city}", "the {n} in {}"]
  actions: restart; stop; logs; delete; configure; select
  held_out: true
flights:
  titles: Departing flights; Trains; Available connections
  nouns: trip; connection; departure
  columns:
    - ["{time}", "the {} {n}; the {n} [at|that leaves at] {}"]
    - ["{brand} Air; {brand} Express", "the {} {n}; the {n} with {}"]
    - ["{city}", "the {n} to {}"]
    - ["{money}", "the {} {n}; the {n} for {}"]
  actions: book; book; view; bookmark
hotels:
  titles: Places to stay; Hotels; Results
  nouns: hotel; place
  columns:
    - ["Hotel {brand}; The {last} Inn; {brand} Suites", "{}"]
    - ["{city}; {street}", "the {n} [in|at] {}"]
    - ["{money}", "the {} {n}"]
  actions: book; map; wish; reviews; share
jobs:
  titles: Open positions; Careers; Jobs
  nouns: job; position; role
  columns:
    - ["{job}", "the {} {n}"]
    - ["{company}", "the {n} at {}"]
    - ["{city}", "the {n} in {}"]
  actions: apply; bookmark; share; view
courses:
  titles: Courses; Upcoming classes; Workshops
  nouns: course; class
  columns:
    - ["{course}", "{}; the {} {n}"]
    - ["{person}", "{}'s {n}; the {n} taught by {}"]
    - ["{date}; {weekday}", "the {n} on {}"]
  actions: enrol; view; bookmark
  held_out: true
events:
  titles: Appointments; Upcoming events; Schedule
  nouns: meeting; appointment; event
  columns:
    - ["{subject} [review|sync|workshop|call]", "the {}"]
    - ["{date}; {weekday}", "the {n} on {}; the {} {n}"]
    - ["{time}", "the {} {n}; the {n} at {}"]
    - ["{person}", "the {n} with {}"]
  actions: edit; cancel; view; duplicate; more
tracks:
  titles: Playlist; Top tracks; Episodes
  nouns: song; track
  columns:
    - ["{song}", "{}; the {n} {}"]
    - ["{person}", "the {n} by {}"]
    - ["{2-6}:{10-59}", "the {n} that lasts {}"]
  actions: play; queue; like; download; share; more
apps:
  titles: Integrations; Extensions; Connected apps
  nouns: app; integration
  columns:
    - ["{brand}; {brand} [Sync|Chat|Pay|Docs]", "{}; the {} {n}"]
    - ["{blurb}", ""]
  actions: install; configure; enable; read
releases:
  titles: Downloads; Releases
  nouns: version; release
  columns:
    - ["{2-3}.{0-12}.{0-3}; v{1-2}.{0-14}", "{}; {n} {}"]
    - ["{date}", "the {n} [of|from] {}"]
  actions: windows; mac; changes; source
settings:
  titles: Settings; Preferences; Privacy
  nouns: setting; option
  columns:
    - ["{setting}", "{}"]
  actions: enable; enable; configure
account:
  titles: Account; Personal info; Your details
  nouns: entry
  columns:
    - ["{account_item}", "[my|the] {}"]
    - ["Last changed {2-11} months ago", ""]
  actions: edit; edit; delete; copy
alerts:
  titles: Notifications; Notify me about
  nouns: topic
  columns:
    - ["{alert}", "{}"]
  actions: by_email; by_text; by_push
panels:
  shape: parts
  titles: Dashboard; Overview; Analytics
  columns:
    - ["{panel}", "[the |]{}; the {} [panel|card|widget|box|section]"]
    - ["{blurb}; {100-9999}; ${100-999} +{1-30}%", ""]
  actions: collapse; close; maximize; refresh; configure; all; export; more
lists:
  shape: parts
  titles: Dashboard; Administration; Home
  columns:
    - ["{panel}", "[the |]{}; the {} [table|list]"]
  actions: add; filter; next; previous; export; all
dialogs:
  shape: parts
  titles: "{section}"
  columns:
    - ["{dialog}", "the {} [dialog|popup|window|box]"]
    - ["{blurb}", ""]
  actions: close; save; reset
forms:
  shape: parts
  titles: Settings; My account; Edit profile
  columns:
    - ["{form}", "[the |]{}; the {} [form|section]"]
  actions: save; save; reset; edit
addresses:
  shape: parts
  titles: Checkout; Addresses; Your details
  columns:
    - ["{address}", "[the |]{}"]
  actions: first_name; last_name; street; city; zip; country; phone
parties:
  shape: parts
  titles: Application form; Booking details; Registration
  columns:
    - ["{party}; Passenger {1-5}; Guest {1-4}", "[the |]{}"]
  actions: first_name; last_name; email; phone; city
entrances:
  shape: parts
  titles: My account; Welcome; {brand}
  columns:
    - ["{entrance}", "the {} [form|section|box]"]
  actions: email; password
legs:
  shape: parts
  titles: Booking; Plan your trip
  columns:
    - ["{leg}", "[the |]{}"]
  actions: date; hour; city
ranges:
  shape: parts
  titles: Filters; Refine
  columns:
    - ["{measure}", "{}"]
  actions: minimum; maximum
questions:
  shape: parts
  titles: Questionnaire; A few questions; Declaration
  columns:
    - ["{question}", "{}; the question [about|on] {}"]
  actions: "yes; no"
ratings:
  shape: parts
  titles: Survey; Your feedback
  columns:
    - ["{aspect}", "[the |]{}"]
  actions: good; poor
chapters:
  shape: parts
  titles: Contents; Table of contents; Documentation
  columns:
    - ["{module}; {module}; {brand} [SDK|CLI|plugin]", "{}"]
  actions: overview; examples; reference; setup; options; errors; changes
definitions:
  shape: parts
  titles: "{module}; API reference; Functions"
  columns:
    - ["{function}; {module}", "{}"]
  actions: source; anchor; copy; examples
departments:
  shape: parts
  titles: Shop; Categories; Menu
  columns:
    - ["{department}", "{}"]
  actions: shoes; coats; tops; sale; new
