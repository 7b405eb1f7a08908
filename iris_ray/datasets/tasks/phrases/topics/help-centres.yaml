# Help centres and lists of frequent questions. The phrases are model-written.

shop-faq:
  heading: "Frequently asked questions; Help topics"
  role: link
  entries:
    - {labels: "Where is my order?; Tracking a delivery", asks: "my parcel hasn't turned up; see how far the package has got; when will the courier arrive"}
    - {labels: "How do I return an item?; Returns", asks: "send back shoes I don't want; I changed my mind after opening the box; get a label to post it back"}
    - {labels: "When will I get my refund?", asks: "I sent it back but have no money yet; how long until my card is credited; still waiting to be reimbursed for my return"}
    - {labels: "Do you ship internationally?", asks: "can you deliver to Australia; I live abroad; which countries do you send orders to"}
    - {labels: "My item arrived damaged", asks: "the vase was smashed in the box; it came with a crack; report goods broken in transit"}
    - {labels: "How do I find my size?; Size guide", asks: "should I take medium or large; chest and waist measurements; do these run small"}
    - {labels: "Which payment methods do you accept?", asks: "can I use PayPal; do you take Amex; ways to pay"}
    - {labels: "Why isn't my promo code working?", asks: "the voucher is rejected; my discount didn't apply; coupon says invalid"}
    - {labels: "Can I cancel my order?", asks: "I bought it by mistake a minute ago; stop it before it ships; call off my purchase"}
    - {labels: "Will this be back in stock?", asks: "the one I want is sold out; when are more coming; tell me when it's available again"}
    - {labels: "Do you price match?", asks: "I saw it cheaper elsewhere; will you beat a competitor's offer; another shop charges less"}

streaming-help:
  heading: "Help Center; Popular articles"
  role: link
  entries:
    - {labels: "Video keeps buffering", asks: "the film stops to load every minute; playback stutters; endless spinning circle mid-episode"}
    - {labels: "Download titles to watch offline", asks: "see shows on a plane; save a movie to my tablet; viewing without internet"}
    - {labels: "Subtitles and captions", asks: "I'm hard of hearing; show the dialogue as text; make the words at the bottom bigger"}
    - {labels: "Parental controls", asks: "keep my kids away from adult shows; set an age limit; lock mature titles with a PIN"}
    - {labels: "Supported devices", asks: "does it work on my smart TV; can I watch on a games console; compatible hardware"}
    - {labels: "Too many screens in use", asks: "it says someone else is watching; how many people can stream at once; simultaneous viewing limit"}
    - {labels: "No sound; Audio problems", asks: "the picture plays but it's silent; I can't hear anything; voices are out of sync"}
    - {labels: "Clear your viewing history", asks: "hide what I watched; remove a show from recently played; erase last night's titles"}
    - {labels: "End your membership", asks: "stop paying every month; I want to quit the service; unsubscribe for good"}
    - {labels: "Using the service while travelling", asks: "will it work on holiday in Spain; why is the catalogue different abroad; access from another country"}

broadband-support:
  heading: "Support; How can we help?"
  role: link
  entries:
    - {labels: "Set up your router", asks: "the new hub just arrived, which cable goes where; first-time installation; plug in the box"}
    - {labels: "Check for outages; Service status", asks: "is the network down in my area; the whole street has no internet; known faults nearby"}
    - {labels: "Improve your Wi-Fi signal", asks: "poor coverage upstairs; dead spots far from the router; wireless doesn't reach the garden"}
    - {labels: "Understand your bill", asks: "why was I charged more this month; explain these line items; what's this extra fee"}
    - {labels: "Moving home", asks: "take my broadband to a new address; I'm relocating next month; transfer the line to another flat"}
    - {labels: "Roaming", asks: "use my mobile abroad; data costs in Turkey; will calls be dearer on holiday"}
    - {labels: "Keep your number", asks: "port from my old carrier; bring my existing digits along; switch provider without telling all my contacts"}
    - {labels: "Lost or stolen phone", asks: "someone took my handset; I left my mobile on the train; block a missing device"}
    - {labels: "Activate an eSIM", asks: "scan the QR code to add a line; get service without a physical card; set up a digital SIM"}
    - {labels: "Voicemail", asks: "listen to messages callers left; change my greeting; turn off the answering service"}
    - {labels: "Block nuisance calls", asks: "stop telemarketers ringing; I keep getting robocalls; bar a number"}

printer-support:
  heading: "Troubleshooting; Product support"
  role: link
  entries:
    - {labels: "Clear a paper jam", asks: "a sheet is stuck inside; pages crumple in the rollers; pull out a trapped page"}
    - {labels: "Replace ink cartridges", asks: "the black has run out; put in new toner; low supply warning"}
    - {labels: "Connect to a wireless network", asks: "get the printer on Wi-Fi; join it to my router; use it without a USB cable"}
    - {labels: "Download drivers", asks: "software for Windows 11; my computer needs something installed to recognise it; get the Mac installer"}
    - {labels: "Scan a document", asks: "turn a paper letter into a PDF; digitise a photo; get a page from the glass onto my computer"}
    - {labels: "Print on both sides", asks: "duplex mode; use the front and back of each sheet; halve my paper use"}
    - {labels: "Fix streaks and faded prints", asks: "lines run across my pages; output is blurry though the ink is full; poor colour quality"}
    - {labels: "Restore factory defaults", asks: "wipe all the settings; make it as it was out of the box; do a full reset"}
    - {labels: "Check your warranty", asks: "am I still covered for repairs; when does the guarantee end; will it be fixed for free"}
    - {labels: "Send a fax", asks: "transmit a page over the phone line; dial a number to deliver a document; my doctor only accepts facsimiles"}

email-help:
  heading: "Mail help; Browse help topics"
  role: link
  entries:
    - {labels: "Set up an automatic reply; Vacation responder", asks: "tell people I'm away; out-of-office message; answer for me while I'm on leave"}
    - {labels: "Create a signature", asks: "put my job title under every message; add a standard sign-off; contact details at the bottom of mails"}
    - {labels: "Filters and rules", asks: "sort incoming mail into folders automatically; label everything from my boss; make receipts skip the inbox"}
    - {labels: "Recall a message; Undo send", asks: "I mailed the wrong person; take back what just went out; retract an email"}
    - {labels: "Attachment limits", asks: "my file is too big to send; maximum size for a video; how many megabytes fit in one message"}
    - {labels: "Recover deleted mail", asks: "I binned something important; get a message back from trash; restore what I erased"}
    - {labels: "Report phishing", asks: "a fake bank message wants my password; flag a scam; this sender is impersonating someone"}
    - {labels: "Schedule a message", asks: "have it go out tomorrow at nine; send later; delay delivery until Monday"}
    - {labels: "Import contacts", asks: "bring over my address book; upload a vCard; copy people from my old provider"}
    - {labels: "IMAP and SMTP settings", asks: "server name and port for a desktop client; read my mail in Thunderbird; configure a third-party app"}

ride-app-help:
  heading: "Help with a trip; Rider support"
  role: link
  entries:
    - {labels: "I left something in the car; Lost items", asks: "my wallet is on the back seat; get my umbrella back from the driver; forgot my bag"}
    - {labels: "Dispute a cancellation fee", asks: "charged although the driver never came; penalty for a ride I called off; waive the no-show charge"}
    - {labels: "Report an accident", asks: "we were in a crash; another vehicle hit us; I was hurt in a collision"}
    - {labels: "Reserve a ride in advance", asks: "book a car for 5 am tomorrow; arrange a pickup for next week; plan my airport run ahead"}
    - {labels: "Split the fare", asks: "share the cost with friends; each pay half; divide the price among passengers"}
    - {labels: "Travelling with pets", asks: "can my dog come; bring a cat in a carrier; animal rules"}
    - {labels: "Tipping your driver", asks: "leave a gratuity; add a little extra for good service; thank the chauffeur with money"}
    - {labels: "Wheelchair-accessible vehicles", asks: "I need a car with a ramp; rides for limited mobility; will my powered chair fit"}
    - {labels: "Why are prices higher right now?", asks: "explain surge; the fare doubled in the rain; rush-hour rates"}
    - {labels: "Get a trip receipt", asks: "proof of payment for expenses; invoice for yesterday's ride; my employer needs a record of the fare"}

spreadsheet-help:
  heading: "How-to articles; Spreadsheet help"
  role: link
  entries:
    - {labels: "Freeze rows and columns", asks: "keep the header visible while scrolling; pin the top line; stop the first column moving"}
    - {labels: "Conditional formatting", asks: "colour cells red when negative; highlight values above a threshold; shade by rule"}
    - {labels: "Create a drop-down list", asks: "restrict a cell to set choices; let people pick from options; make a status selector"}
    - {labels: "Pivot tables", asks: "summarise sales by region and month; cross-tabulate data; drag fields to get grouped totals"}
    - {labels: "Insert a chart", asks: "graph my numbers; make a pie; show the trend visually"}
    - {labels: "Protect a sheet", asks: "stop others editing my formulas; lock cells; make a tab read-only"}
    - {labels: "Record a macro", asks: "automate steps I repeat; replay my clicks; script a routine task"}
    - {labels: "Version history", asks: "see who changed what; go back to yesterday's copy; earlier revisions"}
    - {labels: "Split text into columns", asks: "separate first and last names; break a cell at each comma; one field into several"}
    - {labels: "Set a print area", asks: "fit it on one sheet of paper; choose which cells go to the printer; adjust page breaks"}
    - {labels: "Keyboard shortcuts", asks: "work without the mouse; list of hotkeys; key combination for inserting a row"}

insurance-help:
  heading: "Policy help; Existing customers"
  role: link
  entries:
    - {labels: "Make a claim", asks: "my kitchen flooded and I need a payout; report a burglary; get compensated for damage"}
    - {labels: "Renew your policy", asks: "my cover ends next week; continue for another year; extend before it expires"}
    - {labels: "Add a driver", asks: "let my daughter use my car; put my partner on the policy; insure a second person behind the wheel"}
    - {labels: "What is an excess?; Deductibles explained", asks: "how much of a claim do I pay myself; my out-of-pocket share; the amount taken off a payout"}
    - {labels: "Proof of insurance; Policy documents", asks: "download my certificate; the police want evidence I'm covered; print my ID card"}
    - {labels: "Roadside assistance; Breakdown help", asks: "my car won't start; I need a tow; stranded with a flat tyre"}
    - {labels: "No-claims discount", asks: "reward for years without accidents; transfer my safe driving bonus; do I pay less for a clean record"}
    - {labels: "Change your beneficiary", asks: "who gets the money when I die; name my spouse as recipient; update the heir on my life cover"}
    - {labels: "Exclusions; What's not covered", asks: "situations where you won't pay; is wear and tear left out; gaps in my protection"}
    - {labels: "Make a complaint", asks: "I'm unhappy with how I was treated; escalate to the ombudsman; file a grievance"}
